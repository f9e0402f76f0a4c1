/** Node gives each of a host's addresses 250 ms by default, which is less than a round trip between far regions. */
export const CONNECT_OPTIONS = { autoSelectFamilyAttemptTimeout: 2000 } as const;
