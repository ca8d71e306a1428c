/** Turns the bytes of an agent file or a settings file into text, whichever encoding the user's editor saved. */
import { decodeTextFile } from "../../util/decode.ts";
import { AgentFileError } from "../agent.ts";

export function decodeConfigFile(bytes: Buffer): string {
	const text = decodeTextFile(bytes);
	if (text.slice(0, 2).includes("\0"))
		throw new AgentFileError(1, "the file is binary, or UTF-16 without a byte-order mark; save it as UTF-8");
	return text;
}

/** Removes a Markdown code fence around a whole file, as left by pasting from a chat. Line numbers are preserved. */
export function stripCodeFence(text: string): string {
	return /^\s*```/.test(text) ? text.replace(/^(\s*)(`{3,})\w*(\n.*\n)\2\s*$/s, "$1$3") : text;
}
