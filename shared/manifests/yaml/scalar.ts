import { parseExact } from '../../support/json.ts';

// kubectl's dialect is neither YAML 1.1 nor 1.2: it has the booleans and octals of 1.1, but no base 60 and no dates.
const TRUE = /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const NULL = /^(?:|~|null|Null|NULL)$/;
const INTEGER = /^([-+]?)(0x[0-9a-f]+|0o[0-7]+|0b[01]+|0[0-7]*|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(?:_\d+)*(?:e[-+]?\d+(?:_\d+)*)?$/i;
const INFINITY = /^[-+]?\.(?:inf|Inf|INF)$/;
const NOT_A_NUMBER = /^\.(?:nan|NaN|NAN)$/;

/** Integers are bigints and floats are numbers, because the two differ as keys. */
export type ScalarValue = string | boolean | null | bigint | number;

/** What an unquoted scalar means. */
export function resolvePlain(text: string): ScalarValue {
  if (TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  if (NULL.test(text)) return null;
  if (INFINITY.test(text)) return text.startsWith('-') ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY;
  if (NOT_A_NUMBER.test(text)) return Number.NaN;
  if (!/^[-+\d]/.test(text) && !FRACTION.test(text)) return text;
  const digits = text.replaceAll('_', '');
  const float = FLOAT.test(digits) ? Number(digits) : Number.NaN;
  return integerOf(digits) ?? (Number.isFinite(float) ? float : text);
}

function integerOf(digits: string): bigint | undefined {
  const [, sign, body] = INTEGER.exec(digits.replace(/^0b([-+])/, '$10b')) ?? [];
  if (body === undefined || body.replace(/^0[xob]?0*/i, '').length > 64) return undefined;
  const magnitude = BigInt(body.replace(/^0(?=\d)/, '0o'));
  const value = sign === '-' ? -magnitude : magnitude;
  return value >= -(2n ** 63n) && value < 2n ** (sign ? 63n : 64n) ? value : undefined;
}

/** What a scalar with an explicit tag means, or undefined if it does not fit the tag. */
export function resolveTagged(tag: string, text: string): ScalarValue | undefined {
  const value = resolvePlain(text);
  switch (tag.replace(/^tag:yaml\.org,2002:/, '!!')) {
    case '!!null':
      return value === null ? value : undefined;
    case '!!bool':
      return typeof value === 'boolean' ? value : undefined;
    case '!!int':
      return typeof value === 'bigint' ? value : undefined;
    case '!!float':
      return typeof value === 'bigint' || typeof value === 'number' ? Number(value) : undefined;
    case '!!binary':
      return /^[A-Za-z0-9+/=\n]*$/.test(text) ? Buffer.from(text, 'base64').toString() : undefined;
    default:
      return text;
  }
}

/** An int64 that a double cannot hold is kept as `parseExact` keeps it. */
export function scalarAsJson(value: ScalarValue): unknown {
  if (typeof value === 'number') return value || 0;
  if (typeof value !== 'bigint') return value;
  return value < 2n ** 63n ? (parseExact(`[${value}]`) as unknown[])[0] : Number(value);
}

export function scalarAsKey(value: Exclude<ScalarValue, null>): string {
  return typeof value === 'number' ? floatAsKey(Math.fround(value)) : String(value);
}

/** Go's shortest form of a 32-bit float. */
function floatAsKey(value: number): string {
  if (Number.isNaN(value)) return '.nan';
  if (!Number.isFinite(value)) return value > 0 ? '.inf' : '-.inf';
  let digits = 0;
  while (Math.fround(Number(value.toExponential(digits))) !== value) digits++;
  const text = value.toExponential(digits);
  const exponent = Number(text.split('e')[1]);
  return exponent < -4 || exponent >= 6 ? text.replace(/(e[-+])(\d)$/, '$10$2') : String(Number(text));
}
