/** What an agent's last words mean. */

const QUESTION = /^[\s*_#>`]*NEEDS[ _-]INPUT[*_`]*\s*[:：](?:[*_`]+(?=\s))?(.*)$/is;
const LONGEST_SIGN_OFF = 300;
const POINTS_BACK =
	/\b(above|earlier)\s*([.!,;:)—–-]|$|(for|is|are|stands?|has|covers)\b)|\b(previous|last|earlier|prior) (message|response|reply|report|answer)\b/i;
const SAYS_NOTHING = /^((all |i'?m |i am |task (is )?)?(done|finished|completed?)|ok(ay)?|that'?s (all|it))[.!]*$/i;
/** Before a mere "Done", anything shorter is a remark on the way, such as "Now the tests". */
const SHORTEST_REPORT = 200;

/** The question that an agent has ended on, if it cannot go on without a decision. */
export function questionIn(answer: string): string | undefined {
	const question = QUESTION.exec(answer)?.[1]?.trim();
	return question === "" ? "It did not say what it needs." : question;
}

/** An agent may report beside a tool call, or before a hook's extra turn, and end on "See above". Nobody else sees above. */
export function withReport(answer: string, earlier: string[]): string {
	const words = answer.trim();
	const report = earlier.reduce((longest, text) => (text.length >= longest.length ? text : longest), "");
	if (words.length > LONGEST_SIGN_OFF || report === "" || report.includes(words)) return answer;
	const isSignOff = POINTS_BACK.test(words) || (SAYS_NOTHING.test(words) && report.length >= SHORTEST_REPORT);
	// What it said after the report may correct it.
	return isSignOff ? [...earlier.slice(earlier.lastIndexOf(report)), answer].join("\n\n") : answer;
}
