/** Interprets an agent's final message, which may be a question for the caller or a pointer to an earlier report. */

/** Matches a final message that starts with `NEEDS INPUT:`, in any Markdown emphasis, and captures the question. */
const NEEDS_INPUT = /^[\s*_#>`]*NEEDS[ _-]INPUT[*_`]*\s*[:：](?:[*_`]+(?=\s))?(.*)$/is;
const LONGEST_SIGN_OFF = 300;
/** Matches a phrase that refers to an earlier message, such as "see above" or "my previous report". */
const REFERS_TO_EARLIER_MESSAGE =
	/\b(above|earlier)\s*([.!,;:)—–-]|$|(for|is|are|stands?|has|covers)\b)|\b(previous|last|earlier|prior) (message|response|reply|report|answer)\b/i;
/** Matches a final message with no content, such as "Done." or "OK". */
const EMPTY_SIGN_OFF = /^((all |i'?m |i am |task (is )?)?(done|finished|completed?)|ok(ay)?|that'?s (all|it))[.!]*$/i;
/**
 * The shortest earlier message that counts as the agent's report when its final message is only "Done". A shorter one
 * is a progress remark, such as "Now the tests".
 */
const SHORTEST_REPORT = 200;

/** Returns the question in a final message that starts with `NEEDS INPUT:`, or undefined for any other message. */
export function needsInputQuestionOf(answer: string): string | undefined {
	const question = NEEDS_INPUT.exec(answer)?.[1]?.trim();
	return question === "" ? "It did not say what it needs." : question;
}

/**
 * Returns the agent's final answer, preceded by its earlier report if the answer is only a sign-off such as "See
 * above". An agent may write its report beside a tool call or before a hook's extra turn, but the caller sees only the
 * final answer.
 */
export function prependEarlierReport(answer: string, earlierTexts: string[]): string {
	const trimmed = answer.trim();
	const report = earlierTexts.reduce((longest, text) => (text.length >= longest.length ? text : longest), "");
	if (trimmed.length > LONGEST_SIGN_OFF || report === "" || report.includes(trimmed)) return answer;
	const isSignOff =
		REFERS_TO_EARLIER_MESSAGE.test(trimmed) || (EMPTY_SIGN_OFF.test(trimmed) && report.length >= SHORTEST_REPORT);
	// The messages that follow the report are included too, because they may correct it.
	return isSignOff ? [...earlierTexts.slice(earlierTexts.lastIndexOf(report)), answer].join("\n\n") : answer;
}
