/** Where the external programs are. A program that is not given is looked for on the PATH of `env`. */
export type Programs = Readonly<{
  helm?: string;
  /** The entry point's environment. A program gets only PATH and the proxy and CA settings from it. */
  env?: Readonly<Record<string, string | undefined>>;
}>;
