/** A shorter value inside a longer word is a coincidence. */
const SHORTEST_INSIDE_WORDS = 6;

/** Values that any message may hold for reasons of its own. Hiding one there would spoil the message, and reveal it. */
const COMMON = new Set(
  `true false null none default admin root user username password secret token test example local public private
  internal enabled disabled required invalid missing unknown denied failed error found exist exists value name
  namespace cluster server service project region domain system kubernetes openstack http https with from that this
  always never ifnotpresent onfailure recreate rollingupdate ondelete clusterip nodeport loadbalancer externalname`.split(
    /\s+/,
  ),
);

/** Whether the text that ends here introduces a value, as in `password=`, `token: "` or `secret is '`. */
const BEFORE_A_VALUE = /(=|\b(pass(word|wd)?|token|key|value|credentials?)( is|:)? )["']?$|:\/\/[^\s:/]*:$/i;

/**
 * Returns a function that hides these values in a text. One that is very short, common, or part of a `public` name is
 * hidden only where the text gives it as a value.
 */
export function redactor(values: Iterable<string>, publicNames: readonly string[]): (text: string) => string {
  const isAmbiguous = (value: string): boolean =>
    value.length < 4 || COMMON.has(value.toLowerCase()) || publicNames.some((name) => name.includes(value));
  const distinct = [...new Set(values)].filter(Boolean);
  return (text) => {
    const hidden = new Uint8Array(text.length);
    for (const value of distinct) {
      for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + 1)) {
        const end = at + value.length;
        const inWord = /\w/.test(`${text[at - 1] ?? ''}${text[end] ?? ''}`);
        const isQuoted = isAmbiguous(value)
          ? !inWord &&
            BEFORE_A_VALUE.test(text.slice(Math.max(0, at - 80), at)) &&
            !/^[-./]\w/.test(text.slice(end, end + 2))
          : value.length >= SHORTEST_INSIDE_WORDS || !inWord;
        if (isQuoted) hidden.fill(1, at, end);
      }
    }
    return text.replace(/./gs, (unit, at) => (hidden[at] ? (hidden[at - 1] ? '' : '[hidden]') : unit));
  };
}
