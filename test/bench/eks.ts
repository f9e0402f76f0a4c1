import { serve } from '../aws/support/http.ts';

/** As a token bucket: EKS does not publish its limit for DescribeCluster. */
const BURST = 20;
const PER_SECOND = 20;

/** A stand-in for DescribeCluster that throttles. */
export async function startThrottlingEks() {
  const clusters = new Map<string, { endpoint: string; ca: string }>();
  const calls = { answered: 0, throttled: 0 };
  let [tokens, filledAt] = [BURST, Date.now()];
  const server = await serve(({ url }) => {
    tokens = Math.min(BURST, tokens + ((Date.now() - filledAt) / 1000) * PER_SECOND);
    filledAt = Date.now();
    calls[tokens < 1 ? 'throttled' : 'answered']++;
    if (tokens < 1) return { status: 429, headers: { 'x-amzn-errortype': 'TooManyRequestsException' }, body: {} };
    tokens--;
    const { endpoint, ca } = clusters.get(url.split('/').at(-1));
    return { body: { cluster: { status: 'ACTIVE', endpoint, certificateAuthority: { data: btoa(ca) } } } };
  });
  return { url: server.url, clusters, calls, [Symbol.dispose]: server.stop };
}
