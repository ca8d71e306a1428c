import fs, {
	existsSync,
	mkdirSync,
	mkdtempSync,
	readdirSync,
	readFileSync,
	rmSync,
	utimesSync,
	writeFileSync,
} from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { buildSessionContext } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { pidNamespaceId, processStartTime } from "../../src/processes/table.ts";
import { parseChildMessage } from "../../src/protocol/child-messages.ts";
import { runRecordOf } from "../../src/runs/record.ts";
import { describeLockHolder, lockSession } from "../../src/store/lock.ts";
import { truncateToToolResult } from "../../src/store/long-text.ts";
import { parseRunRecord } from "../../src/store/record.ts";
import { repairTranscript } from "../../src/store/repair.ts";
import { appendMissingEntries, readTranscriptEntries, transcriptHeaderLine } from "../../src/store/transcript.ts";
import { tryOrLog } from "../../src/util/debug.ts";
import { writeFileAtomically } from "../../src/util/files.ts";
import { isWindows } from "../support/platform.ts";
import { newState } from "../support/states.ts";

let folder = "";
beforeEach(() => {
	folder = mkdtempSync(join(tmpdir(), "store-"));
});
afterEach(() => {
	vi.restoreAllMocks();
	vi.unstubAllEnvs();
	syncBuiltinESMExports();
	rmSync(folder, { recursive: true });
});

function write(name, content) {
	writeFileSync(join(folder, name), content);
	return join(folder, name);
}

describe("a lock", () => {
	const HERE = encodeURIComponent(hostname());
	const [live, started] = [process.ppid, processStartTime(process.ppid)];

	test("has one holder, and is free once it is released", () => {
		const lock = lockSession(folder, "s");
		expect(() => lockSession(folder, "s")).toThrow("already running in this host");
		lock.release();
		expect([describeLockHolder(folder), readdirSync(folder)]).toEqual([undefined, []]);
	});

	test.each([
		[
			"a live process, however long it was suspended",
			`${live}.${started}.${HERE}`,
			pidNamespaceId(),
			9999,
			"another pi",
		],
		["a live process of version 0.1", `${live}.${started}.${HERE}`, "", 9999, "another pi"],
		["a live process under an earlier host name", `${live}.${started}.renamed`, pidNamespaceId(), 9999, "another pi"],
		["a process whose ID was reused", `${live}.1${started}.${HERE}`, pidNamespaceId(), 0, undefined],
		["a dead process under an earlier host name", `${live}.1${started}.renamed`, pidNamespaceId(), 0, undefined],
		["a process with no known start, while it beats", `${live}.0.${HERE}`, pidNamespaceId(), 10, "another pi"],
		["a process with no known start, once it does not", `${live}.0.${HERE}`, pidNamespaceId(), 31, undefined],
		["another machine, while it beats", "1.1.far", "far", 10, "on far"],
		["another machine, once it does not", "1.1.far", "far", 31, undefined],
		["a container with this host name, while it beats", `1.1.${HERE}`, "other", 10, `on ${HERE}`],
		["a process that could not delete it", `${live}.${started}.${HERE}`, "released", 0, undefined],
	])("claimed by %s", (_name, claim, content, ageSeconds, holder) => {
		const touched = Date.now() / 1000 - ageSeconds;
		utimesSync(write(`lock.${claim}`, content), touched, touched);
		const locking = () => lockSession(folder, "s").release();
		if (holder) expect(locking).toThrow(holder);
		else locking();
		expect(readdirSync(folder)).toEqual(holder ? [`lock.${claim}`] : []);
	});

	test("beats while it is held, and its holder notices when it is taken over", () => {
		vi.useFakeTimers();
		const lock = lockSession(folder, "s");
		const claim = join(folder, readdirSync(folder)[0]);
		vi.advanceTimersByTime(60_000);
		expect(Date.now() - fs.statSync(claim).mtimeMs).toBeLessThan(6000);
		// Older versions of Windows, and Wine, keep a deleted file's name for as long as the file is open.
		if (isWindows) fs.renameSync(claim, `${claim}.taken`);
		else rmSync(claim);
		expect(lock.verify).toThrow("another pi took it over");
		lock.release();
		vi.useRealTimers();
	});
});

describe("a transcript", () => {
	const HEADER = transcriptHeaderLine("s", "/p", 0);
	const turn = (id) => [
		{ role: "user", content: `ask ${id}` },
		{ role: "assistant", content: [{ type: "toolCall", id, name: "bash", arguments: {} }] },
		{ role: "toolResult", toolCallId: id, content: [] },
	];
	const MESSAGES = ["a", "b", "c"].flatMap(turn);
	const line = (index, rest) =>
		`${JSON.stringify({ id: `e${index}`, parentId: index ? `e${index - 1}` : null, ...rest })}\n`;
	const LINES = MESSAGES.map((message, index) => line(index, { type: "message", message }));
	const asPiLoadsIt = (path) => buildSessionContext([...readTranscriptEntries(path)]).messages;

	test("that is whole, or has only a torn end, needs no repair", () => {
		for (const end of ["", '{"type":"mess'])
			expect(repairTranscript(write("t", HEADER + LINES.join("") + end), HEADER)).toBeUndefined();
	});

	test("that has lost any lines keeps all the others, less the results of lost calls", async () => {
		const damage = fc.constantFrom(
			(text) => `${text.slice(0, 30)}\n`,
			(text) => `${"\0".repeat(text.length)}\n`,
			() => "",
		);
		await fc.assert(
			fc.property(
				fc.uniqueArray(fc.integer({ min: -1, max: 7 }), { minLength: 1, maxLength: 4 }),
				damage,
				(lost, cut) => {
					const damaged = [HEADER, ...LINES]
						.map((text, index) => (lost.includes(index - 1) ? cut(text) : text))
						.join("");
					const path = write("t", damaged);
					const [, original] = /was repaired.* kept as (.*)/.exec(repairTranscript(path, HEADER));
					const isKept = ({ role }, index) =>
						!lost.includes(index) && !(role === "toolResult" && lost.includes(index - 1));
					expect(asPiLoadsIt(path)).toEqual(MESSAGES.filter(isKept));
					expect([readFileSync(original, "utf8"), readFileSync(path, "utf8").startsWith(HEADER)]).toEqual([
						damaged,
						true,
					]);
					expect(repairTranscript(path, HEADER)).toBeUndefined();
				},
			),
			{ seed: 3 },
		);
	});

	test("that has lost its end is repaired, by the entry or the count of turns that its record has", () => {
		const repaired = (expected) =>
			repairTranscript(write("t", `${HEADER}${LINES.slice(0, 4).join("")}{"ty`), HEADER, expected) !== undefined;
		expect([{ entryId: "e7" }, { entryId: "e3", turns: 9 }, { turns: 3 }, { turns: 1 }].map(repaired)).toEqual([
			true,
			false,
			true,
			false,
		]);
	});

	test("whose compaction kept from a lost line keeps from the next", () => {
		const compaction = line(9, { type: "compaction", summary: "SUM", firstKeptEntryId: "e6", timestamp: "2026-01-01" });
		const path = write("t", HEADER + LINES.with(6, "cut\n").join("") + compaction);
		repairTranscript(path, HEADER);
		expect(asPiLoadsIt(path).map((message) => message.role)).toEqual(["compactionSummary", "assistant", "toolResult"]);
	});

	test("with no readable message is refused, and left as it is", () => {
		const path = write("t", `${HEADER}cut\ncut\n`);
		expect(() => repairTranscript(path, HEADER)).toThrow("none of its messages can be read");
		expect(readdirSync(folder)).toEqual(["t"]);
	});

	test("takes from a child's unread lines those that go on from its end, and no others", () => {
		const after = (stored, unread) => {
			appendMissingEntries(write("t", HEADER + stored), unread);
			return readFileSync(join(folder, "t"), "utf8").slice(HEADER.length);
		};
		const [all, upTo] = [LINES.join(""), (count) => LINES.slice(0, count).join("")];
		expect(after("", LINES)).toBe(all);
		expect(after(upTo(4) + LINES[4].slice(0, 20), LINES.slice(2))).toBe(all);
		expect(after(all, LINES.slice(2))).toBe(all);
		expect(after(upTo(2), LINES.slice(4))).toBe(upTo(2));
	});
});

test("a file is replaced although a scanner holds it for a moment, and not if it never lets go", () => {
	const path = write("run.json", "old");
	const refuse = () => {
		throw Object.assign(new Error("EPERM: operation not permitted, rename"), { code: "EPERM" });
	};
	const rename = vi.spyOn(fs, "renameSync").mockImplementationOnce(refuse).mockImplementationOnce(refuse);
	syncBuiltinESMExports();
	writeFileAtomically(path, "new");
	rename.mockImplementation(refuse);
	expect(() => writeFileAtomically(path, "newer")).toThrow("EPERM");
	expect([readFileSync(path, "utf8"), readdirSync(folder)]).toEqual(["new", ["run.json"]]);
});

test("a record or a message that is not valid is refused by its field, with the cause kept", () => {
	const record = { ...runRecordOf(newState().facts), turns: "3" };
	const withCause = (message) =>
		expect.objectContaining({ message: expect.stringMatching(message), cause: expect.anything() });
	expect(() => parseRunRecord(JSON.stringify(record), "run.json")).toThrow(
		withCause(/run.json is damaged \(turns: .*number/),
	);
	expect(() => parseChildMessage({ type: "edited", path: 7 })).toThrow(withCause(/not valid \(path: .*string/));
});

test("a long text that cannot be saved says so, and a short one is not saved", () => {
	mkdirSync(join(folder, "taken"));
	expect(truncateToToolResult("x".repeat(60_000), join(folder, "taken"))).toMatch(
		/^x+\n\n\[Cut at 48.0KB of 58.6KB.*could not be saved: EISDIR/,
	);
	expect([truncateToToolResult("short", join(folder, "a")), existsSync(join(folder, "a"))]).toEqual(["short", false]);
});

test("PI_SUBAGENT_DEBUG logs an error that is not passed on, with its cause", () => {
	vi.stubEnv("PI_SUBAGENT_DEBUG", join(folder, "log"));
	tryOrLog("trying", () => parseRunRecord("{", "run.json"));
	expect(readFileSync(join(folder, "log"), "utf8")).toMatch(
		/\] trying: Error: run.json is damaged.*\[cause\]: SyntaxError/s,
	);
});
