/**
 * Rewords a result for the user. The terminal shows the same result text that the model gets, but a few lines name the
 * model's tools. The user's version of those lines is stored with the result, and substituted when it is drawn.
 */
import { ADVICE_FOR_TERMINAL_USER, type NextStepAdvice } from "../domain/advice.ts";

/** The lines of a result that differ by reader, each as a pair of the model's version and the user's version. */
export type LineReplacementsForUser = [forModel: string, forUser: string][];

/**
 * Formats a text for the model, and collects the lines that read differently for the user.
 *
 * @param write Formats the text. It must produce the same number of lines for every reader, as lines are paired by
 * index.
 */
export function formatForModelAndUser(
	write: (advice: NextStepAdvice) => string,
	modelAdvice: NextStepAdvice,
): { text: string; userWording: LineReplacementsForUser } {
	const text = write(modelAdvice);
	const userLines = write(ADVICE_FOR_TERMINAL_USER).split("\n");
	const pairs = text.split("\n").map((line, index): LineReplacementsForUser[number] => [line, userLines[index] ?? ""]);
	return { text, userWording: pairs.filter(([forModel, forUser]) => forModel !== forUser) };
}

export function rewordForUser(text: string, userWording: LineReplacementsForUser = []): string {
	const replacements = new Map(userWording);
	return text.replace(/.+/g, (line) => replacements.get(line) ?? line);
}
