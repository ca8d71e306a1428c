/** Lets the code that refuses a call say which arguments to change, so that the refusal can show the corrected call. */

/** New values for some of a call's arguments. An undefined value leaves the argument out. */
export type Correction = Record<string, string | undefined>;

const corrections = new WeakMap<object, Correction>();

/** Attaches a correction to an error that has none yet, and returns the error. */
export function withCorrection<Thrown>(correction: Correction, error: Thrown): Thrown {
	if (error instanceof Error && !corrections.has(error)) corrections.set(error, correction);
	return error;
}

/** Runs a step that checks one argument, and attaches the correction to the error if the step throws. */
export async function correctedOnError<T>(correction: Correction, step: () => T | Promise<T>): Promise<T> {
	try {
		return await step();
	} catch (error) {
		throw withCorrection(correction, error);
	}
}

export const correctionOf = (error: unknown): Correction | undefined =>
	error instanceof Error ? corrections.get(error) : undefined;
