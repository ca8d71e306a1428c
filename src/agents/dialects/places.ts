/** The fields that say where an agent's tools run: in a sandbox, or on another machine. */
import { homedir } from "node:os";
import { z } from "zod";
import { type Network, SANDBOX_MODES, type SandboxMode, stricterSandbox } from "../../domain/sandbox.ts";
import { requireLibrary } from "../../util/lazy.ts";
import { parseBoolean } from "../../util/text.ts";
import { flagOrList, oneOf, text } from "../fields/schemas.ts";
import type { Draft } from "../reading/draft.ts";
import { honoured } from "./table.ts";

const DOMAIN = /^((\*\.(?=.*\.))?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(:\d{1,5})?$/;
const DOMAINS = "true, false or a list of domains, such as registry.example.com or *.example.com:443, without https://";
const PREFIX = "one command that runs another, such as `ssh buildbox`, as a list or as text without $, ; | & < > or #";

const mode = oneOf([...SANDBOX_MODES, "off"], {
	true: "workspace-write",
	false: "off",
	none: "off",
	"danger-full-access": "off",
});

const network: z.ZodType<Network> = flagOrList
	.transform((value) => value === true || (value || []).flatMap((item) => item.toLowerCase().split(/\s+/)))
	.refine((value) => value === true || value.every((item) => DOMAIN.test(item)), DOMAINS);

const prefix: z.ZodType<string[]> = z
	.union([z.array(text), text.transform(wordsOf).pipe(z.array(z.string(), PREFIX))], PREFIX)
	.transform((words) => words.map((word) => word.replace(/^~(?=\/)/, homedir)));

export const PLACES = {
	sandbox: honoured(
		"sandbox",
		"`read-only` or `workspace-write` confines its tools",
		mode,
		(draft, value) => value !== "off" && confine(draft, value),
		{ reset: (draft) => Object.assign(draft, { sandbox: undefined, isSandboxOptional: undefined }) },
	),
	network: honoured("network", "What it can reach from its sandbox", network, openNetwork),
	runOn: honoured(
		"runOn | runsOn",
		"A command that runs its tools on another machine",
		prefix,
		(draft, words) => {
			draft.runOn = words.length > 0 ? words : undefined;
		},
		{ runsCommands: true },
	),
	setup: honoured(
		"setup",
		"A command that runs once in a new worktree",
		text,
		(draft, command) => {
			draft.setup = command;
		},
		{ runsCommands: true },
	),
};

export function confine(draft: Draft, wanted: SandboxMode, isOptional = false): void {
	draft.isSandboxOptional = isOptional && (draft.isSandboxOptional ?? true);
	draft.sandbox = stricterSandbox(draft.sandbox, wanted);
}

export function openNetwork(draft: Draft, value: Network): void {
	const { scope, path } = draft.reading.sheet;
	draft.network = value;
	draft.networkOpenedBy = scope === "project" && (value === true || value.length > 0) ? path : undefined;
}

/**
 * No shell reads the text, since after `ssh box;` or `ssh box ||` the agent's work would run here.
 * Undefined unless it is one command of plain words.
 */
function wordsOf(written: string): string[] | undefined {
	if (parseBoolean(written) === false) return [];
	if (/[$`;|&<>#(){}\n]/.test(written.replace(/'[^']*'|"[^"$`]*"/g, ""))) return undefined;
	const { commands, errors } = requireLibrary<typeof import("unbash")>("unbash").parse(`command ${written}`);
	const command = commands[0]?.command;
	if (errors?.length || command?.type !== "Command") return undefined;
	const words = command.args.map((word) => (word.type === "Word" ? word.value : word.text));
	return /^\w+=/.test(words[0] ?? "") ? ["env", ...words] : words;
}
