/**
 * Lets slow work tell its owner that it is still advancing. The reports travel as events on the work's `AbortSignal`,
 * which already reaches every step that can take long.
 */

export const reportProgressOnSignal = (signal: AbortSignal | undefined): void =>
	void signal?.dispatchEvent(new Event("progress"));

export const onSignalProgress = (signal: AbortSignal, listener: () => void): void =>
	signal.addEventListener("progress", listener);
