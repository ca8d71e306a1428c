/**
 * The terminal shows the user the same results that the model gets. The few lines that name the model's tools have
 * another wording for the user, which is stored beside the result and swapped in when the result is drawn.
 */
import { type Advice, TERMINAL_ADVICE } from "../domain/advice.ts";

/** Pairs of a line as the model reads it and the same line for the user. */
export type UserWording = [forModel: string, forUser: string][];

/** @param write Must give the same number of lines for any advice. */
export function wordForBoth(
	write: (advice: Advice) => string,
	modelAdvice: Advice,
): { text: string; userWording: UserWording } {
	const text = write(modelAdvice);
	const userLines = write(TERMINAL_ADVICE).split("\n");
	const pairs = text.split("\n").map((line, index): UserWording[number] => [line, userLines[index] ?? ""]);
	return { text, userWording: pairs.filter(([forModel, forUser]) => forModel !== forUser) };
}

export function rewordForUser(text: string, userWording: UserWording = []): string {
	const replacements = new Map(userWording);
	return text.replace(/.+/g, (line) => replacements.get(line) ?? line);
}
