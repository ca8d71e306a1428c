/**
 * The agent fields that set the tool location, which is where the agent's tools run (in a sandbox or on another
 * machine), the variables that its commands get there, and the `setup` command for a new worktree.
 */
import { homedir } from "node:os";
import { z } from "zod";
import { type NetworkAccess, SANDBOX_MODES, type SandboxMode, stricterSandboxMode } from "../../domain/sandbox.ts";
import { requireLazily } from "../../util/lazy.ts";
import { parseBoolean } from "../../util/text.ts";
import { readEnvField } from "../fields/env.ts";
import {
	booleanOrListSchema,
	booleanSchema,
	enumSchemaOf,
	stringListSchema,
	textFieldSchema,
} from "../fields/schemas.ts";
import type { AgentDraft } from "../reading/draft.ts";
import { fieldRowWithCustomReader, supportedFieldRow } from "./table.ts";

const DOMAIN = /^((\*\.(?=.*\.))?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(:\d{1,5})?$/;
const EXPECTED_NETWORK =
	"true, false or a list of domains, such as registry.example.com or *.example.com:443, without https://";
const EXPECTED_RUN_ON =
	"one command that runs another, such as `ssh buildbox`, as a list or as text without $, ; | & < > or #";

const sandboxSchema = enumSchemaOf([...SANDBOX_MODES, "off"], {
	true: "workspace-write",
	false: "off",
	none: "off",
	"danger-full-access": "off",
});

const network: z.ZodType<NetworkAccess> = booleanOrListSchema
	.transform((value) => value === true || (value || []).flatMap((item) => item.toLowerCase().split(/\s+/)))
	.refine((value) => value === true || value.every((item) => DOMAIN.test(item)), EXPECTED_NETWORK);

const writableSchema: z.ZodType<string[]> = stringListSchema
	.refine(
		(paths) => paths.every((path) => !/[*?$]|^~[^/\\]/.test(path) && parseBoolean(path) === undefined),
		"a list of paths, such as ~/.gradle or ../shared, without wildcards or variables",
	)
	.transform((paths) => paths.map((path) => path.replace(/^~(?=$|[/\\])/, homedir)));

const runOnSchema: z.ZodType<string[]> = z
	.union(
		[z.array(textFieldSchema), textFieldSchema.transform(splitRunOnCommand).pipe(z.array(z.string(), EXPECTED_RUN_ON))],
		EXPECTED_RUN_ON,
	)
	.transform((words) => words.map((word) => word.replace(/^~(?=\/)/, homedir)));

export const TOOL_LOCATION_FIELD_ROWS = {
	sandbox: supportedFieldRow(
		"sandbox",
		"`read-only` or `workspace-write` confines its tools",
		sandboxSchema,
		(draft, value) => value !== "off" && tightenSandboxMode(draft, value),
		{ reset: (draft) => Object.assign(draft, { sandbox: undefined, isSandboxOptional: undefined }) },
	),
	network: supportedFieldRow("network", "What it can reach from its sandbox", network, setSandboxNetwork),
	writable: supportedFieldRow("writable", "More paths that its sandbox can write", writableSchema, (draft, paths) => {
		draft.writable = paths;
	}),
	unixSockets: supportedFieldRow(
		"unixSockets",
		"`true` allows Unix sockets in its sandbox",
		booleanSchema,
		(draft, value) => {
			draft.unixSockets = value;
		},
	),
	runOn: supportedFieldRow(
		"runOn | runsOn",
		"A command that runs its tools on another machine",
		runOnSchema,
		(draft, words) => {
			draft.runOn = words.length > 0 ? words : undefined;
		},
		{ runsCommands: true },
	),
	setup: supportedFieldRow(
		"setup",
		"A command that runs once in a new worktree",
		textFieldSchema,
		(draft, command) => {
			draft.setup = command;
		},
		{ runsCommands: true },
	),
	// A variable such as `PATH` or `BASH_ENV` decides what code a command runs.
	env: fieldRowWithCustomReader("env", "Variables for its commands, checks and `setup`", readEnvField, {
		runsCommands: true,
	}),
};

/** Sets an agent's sandbox mode unless a stricter one is set. The sandbox is optional only if every request says so. */
export function tightenSandboxMode(draft: AgentDraft, wanted: SandboxMode, isOptional = false): void {
	draft.isSandboxOptional = isOptional && (draft.isSandboxOptional ?? true);
	draft.sandbox = stricterSandboxMode(draft.sandbox, wanted);
}

/** Sets what an agent's sandbox can reach, and records whether a project file granted that, which needs consent. */
export function setSandboxNetwork(draft: AgentDraft, value: NetworkAccess): void {
	const { scope, path } = draft.reading.origin;
	draft.network = value;
	draft.networkOpenedBy = scope === "project" && (value === true || value.length > 0) ? path : undefined;
}

/**
 * Splits a `runOn` string into a program and its arguments. Returns undefined unless the string is one command made of
 * plain words. The string is never given to a shell, because after `ssh box;` or `ssh box ||` the agent's commands
 * would run on this machine.
 */
function splitRunOnCommand(written: string): string[] | undefined {
	if (parseBoolean(written) === false) return [];
	if (/[$`;|&<>#(){}\n]/.test(written.replace(/'[^']*'|"[^"$`]*"/g, ""))) return undefined;
	const { commands, errors } = requireLazily<typeof import("unbash")>("unbash").parse(`command ${written}`);
	const command = commands[0]?.command;
	if (errors?.length || command?.type !== "Command") return undefined;
	const words = command.args.map((word) => (word.type === "Word" ? word.value : word.text));
	return /^\w+=/.test(words[0] ?? "") ? ["env", ...words] : words;
}
