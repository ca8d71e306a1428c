/** Interprets an agent's final message, which may be a question for the caller or a pointer to an earlier report. */

/** Matches the marker `NEEDS INPUT:` with its closing Markdown emphasis. A heading may lack the colon. */
const NEEDS_INPUT = /NEEDS[ _-]INPUT[*_`]*(?:[ \t]*[:：](?:[*_`]+(?=\s|$))?|[ \t]+[-–—](?=\s)|[ \t\r]*$)/gim;
const CODE_BLOCK = /^[ \t]*(`{3,}|~{3,}).*?^[ \t]*\1/gms;
/** Matches the text after a `NEEDS INPUT` marker if it says that there is no question, as "none." or "not needed". */
const NO_QUESTION =
	/^[\s*_`("-]*(none|no|nothing|nope|nil|not|false|n\/a|[-–—]$|无|なし|없음)( (needed|required|necessary|applicable|further|more|else|input|questions?|decisions?|is|at|this|time|the|moment|for|now|from|you|so|far|right|currently))*[*_`)"]*\s*($|[.!。;(]|,? [-–—] |, (all|everything|the|I)\b.*\b(done|completed?|finished)\b)[^?？]*$/i;
const LONGEST_SIGN_OFF = 300;
/** Matches a phrase that refers to an earlier message, such as "see above" or "my previous report". */
const REFERS_TO_EARLIER_MESSAGE =
	/\b(above|earlier)\s*([.!,;:)—–-]|$|(for|is|are|stands?|has|covers)\b)|\b(previous|last|earlier|prior) (message|response|reply|report|answer)\b/i;
/** Matches a final message with no content, such as "Done." or "OK". */
const EMPTY_SIGN_OFF = /^((all |i'?m |i am |task (is )?)?(done|finished|completed?)|ok(ay)?|that'?s (all|it))[.!]*$/i;
/**
 * The fewest bytes of an earlier message that counts as the agent's report. A shorter one is a progress remark, such
 * as "Now the tests". Bytes are counted, and not characters, because a Chinese character says more than a Latin one.
 */
const SHORTEST_REPORT = 200;
/** The most bytes of a final message that may be a mere summary of an earlier report. */
const LONGEST_SUMMARY = 1000;

/**
 * Returns the question that follows `NEEDS INPUT:` in a final message. Returns undefined if the message has no such
 * marker, only quotes it, or uses it to say that nothing is needed.
 */
export function needsInputQuestionOf(answer: string): string | undefined {
	// Code blocks are blanked out, and not removed, so that an index into `prose` is also one into `answer`.
	const prose = answer.replace(CODE_BLOCK, (block) =>
		block.trim() === answer.trim() ? block : " ".repeat(block.length),
	);
	for (const { 0: marker, index } of prose.matchAll(NEEDS_INPUT)) {
		const lead = prose.slice(prose.lastIndexOf("\n", index) + 1, index);
		const question = answer.slice(index + marker.length).trim();
		if (NO_QUESTION.test(question.split("\n", 1)[0]?.trim() ?? "")) continue;
		// Without a colon, only a heading or capitals set the marker apart from prose, or from the name of the status.
		if (!/[:：]|NEEDS INPUT/.test(marker) && !/[#*]/.test(lead)) continue;
		const opensMessage = /^[\s*_#>`]*$/.test(prose.slice(0, index));
		const opensLine = opensMessage || (/^ {0,3}(#+ )?[*_]*$/.test(lead) && !marker.startsWith("needs_"));
		// In a list item, in backticks or after a sentence, the marker may be a mere mention, so it needs a question mark.
		const mayAsk =
			/^[^\p{L}>"“'|]*$/u.test(lead) || (/^[^>"“`]*[.!。]\s*[*_]*$/.test(lead) && marker.startsWith("NEEDS"));
		if (opensLine || (mayAsk && /^.*[?？]/.test(question))) return question || "It did not say what it needs.";
	}
	return undefined;
}

/**
 * Returns the earlier messages that are much longer than the agent's final answer, and so may be its real report, with
 * the remarks that follow them. Only length is judged, so that a sign-off in any language loses nothing.
 */
export function findEarlierLongAnswer(answer: string, earlierTexts: string[]): string | undefined {
	const [answerSize = 0, ...sizes] = [answer, ...earlierTexts].map((text) => Buffer.byteLength(text));
	const reportSize = Math.max(SHORTEST_REPORT, 2 * answerSize, Math.max(...sizes) / 4);
	const last = sizes.findLastIndex((size) => size >= reportSize);
	if (last === -1 || answerSize > LONGEST_SUMMARY) return undefined;
	return earlierTexts.filter((_, index) => index > last || (sizes[index] ?? 0) >= reportSize).join("\n\n");
}

/**
 * Returns the agent's final answer, preceded by its earlier report if the answer is only a sign-off such as "See
 * above". An agent may write its report beside a tool call or before a hook's extra turn, but the caller sees only the
 * final answer.
 */
export function prependEarlierLongAnswer(answer: string, earlierTexts: string[]): string {
	const trimmed = answer.trim();
	const report = earlierTexts.reduce((longest, text) => (text.length >= longest.length ? text : longest), "");
	if (trimmed.length > LONGEST_SIGN_OFF || report === "" || report.includes(trimmed)) return answer;
	const isSignOff =
		REFERS_TO_EARLIER_MESSAGE.test(trimmed) || (EMPTY_SIGN_OFF.test(trimmed) && report.length >= SHORTEST_REPORT);
	// The messages that follow the report are included too, because they may correct it.
	return isSignOff ? [...earlierTexts.slice(earlierTexts.lastIndexOf(report)), answer].join("\n\n") : answer;
}
