import * as z from 'zod';
import { type Cloud, invalidCredentials } from './cloud.ts';
import { loginOf } from './login.ts';
import { type Access, request, unavailable } from './request.ts';

const version = z.object({
  id: z.string(),
  status: z.string(),
  links: z.array(z.object({ rel: z.string(), href: z.string() })),
});
const versionsReply = z.object({ versions: z.object({ values: z.array(version) }) });

const endpoint = z.object({
  interface: z.string(),
  url: z.string(),
  region: z.string().nullish(),
  region_id: z.string().nullish(),
});
const service = z.object({ type: z.string(), endpoints: z.array(endpoint).default([]) });
const tokenReply = z.object({ token: z.object({ catalog: z.array(service).default([]) }) });

const typesReply = z.object({ share_types: z.array(z.object({ name: z.string() })) });

/** Manila's types in the service catalog: the traditional name first, then its official successor. */
const SERVICE_TYPES = ['sharev2', 'shared-file-system'];

function under(base: string, path: string): string {
  return `${base.replace(/\/$/, '')}/${path}`;
}

async function identityUrl(url: string, access: Access): Promise<string> {
  if (/\/v3\/?$/.test(url)) return url;
  if (/\/v2\.0\/?$/.test(url))
    throw invalidCredentials('auth_url is for Keystone v2.0, which is not supported; use v3');
  const { data } = await request({ service: 'Keystone', url, reply: versionsReply }, access);
  const usable = data.versions.values.find(
    ({ id, status }) => id.startsWith('v3') && /^(current|supported|stable)$/i.test(status),
  );
  const link = usable?.links.find(({ rel }) => rel === 'self');
  if (!link) throw unavailable('Keystone offers no v3 API');
  return link.href;
}

/** Returns undefined only when the catalog is complete and has no Manila in this region. Any failure is thrown. */
export async function listShareTypes(cloud: Cloud, access: Access): Promise<string[] | undefined> {
  const body = { auth: loginOf(cloud.auth) };
  const url = under(await identityUrl(cloud.auth.auth_url, access), 'auth/tokens');
  const { data, headers } = await request({ service: 'Keystone', url, body, reply: tokenReply }, access);
  const token = headers['x-subject-token'];
  if (typeof token !== 'string') throw unavailable('Keystone answered without a token');

  const interfaceName = (cloud.interface ?? 'public').replace(/URL$/, '');
  const reachable = data.token.catalog.flatMap(({ type, endpoints }) =>
    endpoints
      .filter(
        (item) =>
          item.interface === interfaceName &&
          (!cloud.region_name || [item.region, item.region_id].includes(cloud.region_name)),
      )
      .map((item) => ({ type, url: item.url })),
  );
  if (reachable.length === 0) {
    throw unavailable(
      'the catalog has no service at all for this login; check the project, region_name and interface in clouds.yaml',
    );
  }
  const [manila] = SERVICE_TYPES.flatMap((type) => reachable.filter((item) => item.type === type));
  if (!manila) return undefined;
  const types = await request({ service: 'Manila', url: under(manila.url, 'types'), token, reply: typesReply }, access);
  return types.data.share_types.map(({ name }) => name);
}
