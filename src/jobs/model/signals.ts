/** Those that a job may ask to be warned with. A program can catch each, and none stops it for a while. */
export const WARNING_SIGNALS = ['HUP', 'INT', 'QUIT', 'USR1', 'USR2', 'ALRM', 'TERM', 'CONT', 'URG', 'XCPU'] as const;
export type WarningSignal = (typeof WARNING_SIGNALS)[number];
