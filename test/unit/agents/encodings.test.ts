import * as fc from "fast-check";
import { expect, test } from "vitest";
import { decodeConfigFile } from "../../../src/agents/formats/decode.ts";
import { markdown, read } from "../../support/agent-files.ts";

const WESTERN = ["é", "café", "It’s", "—", "Größe", "€5", "“q”", "São João", "…", "ñ"];
const OTHERS = ["说明", "日本語", "한국어", "Привет", "😀", "→"];
const WINDOWS_1252 = { "€": "\x80", "…": "\x85", "’": "\x92", "“": "\x93", "”": "\x94", "—": "\x97" };
const utf16 = (text) => Buffer.from(text, "utf16le");

test.each([
	["UTF-8", OTHERS, (text) => Buffer.from(text)],
	["UTF-8 with a mark", OTHERS, (text) => Buffer.from(`\ufeff${text}`)],
	["UTF-16", OTHERS, (text) => utf16(`\ufeff${text}`)],
	["UTF-16 big-endian", OTHERS, (text) => utf16(`\ufeff${text}`).swap16()],
	["Windows-1252", [], (text) => Buffer.from([...text].map((one) => WINDOWS_1252[one] ?? one).join(""), "latin1")],
])("short files in %s read right", async (_name, more, encode) => {
	const words = fc.array(fc.constantFrom(...WESTERN, ...more), { minLength: 1, maxLength: 2 });
	const body = fc.constantFrom("", "You review the code and say what is wrong with it.", '<meta charset="koi8-r">');
	await fc.assert(
		fc.property(words, body, (description, prompt) => {
			const text = `---\ndescription: ${description.join(" ")}\n---\n${prompt}`;
			expect(decodeConfigFile(encode(text))).toBe(text);
		}),
		{ seed: 1, numRuns: 500 },
	);
});

test.each([
	["pi", utf16(markdown(""))],
	["pi", utf16(markdown("").replaceAll("\n", "\r\n")).swap16()],
	["codex", utf16('name = "a"\ndescription = "d"\n')],
])("UTF-16 without a mark is broken, and keeps its name (%#)", (dialect, bytes) => {
	expect(read(bytes, dialect)).toMatchObject({
		kind: "broken",
		name: "a",
		cause: expect.stringContaining("UTF-16 without a byte-order mark"),
	});
});

test.each(["", "x", "xx"])("a file that is too large keeps a name that is not ASCII (%#)", (shift) => {
	expect(read(`---\nname: 审查\n---\n${shift}${"说".repeat(400_000)}`)).toMatchObject({ kind: "broken", name: "审查" });
});
