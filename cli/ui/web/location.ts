import { useSyncExternalStore } from 'react';

function subscribe(onChange: () => void): () => void {
  addEventListener('hashchange', onChange);
  return () => removeEventListener('hashchange', onChange);
}

const useHash = (): string[] =>
  useSyncExternalStore(subscribe, () => location.hash)
    .slice(1)
    .split('?');

function navigate(to: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', `#${to.replace(/\?$/, '')}`);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** The router's path and query are both kept after the "#", since the real path holds the token. */
export const hashRouting = {
  hook: (): [string, typeof navigate] => [useHash()[0] || '/', navigate],
  searchHook: (): string => useHash()[1] ?? '',
  hrefs: (href: string): string => `#${href}`,
};
