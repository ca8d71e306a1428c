/** Reads the `env` field, which sets variables for an agent's commands. */
import { z } from "zod";
import { parseEnvValue } from "../../domain/env-values.ts";
import { errorMessage, truncateText } from "../../util/text.ts";
import { AgentFileError } from "../agent.ts";
import type { AgentDraft } from "../reading/draft.ts";
import { type ParsedField, validateField } from "./fields.ts";

/** The variables by which this extension finds a run's processes and passes on its limits. Windows ignores case. */
const RESERVED_NAME = /^(PI_SUBAGENT_.*|PI_CAN_DELEGATE|PI_CURRENT_AGENT_NAME|PI_CODING_AGENT_DIR)$/i;
const EXPECTED = "a map of variables to text, as in `env: { NODE_ENV: test }`";
const envSchema = z.record(z.string(), z.unknown(), EXPECTED);

export function readEnvField(draft: AgentDraft, field: ParsedField): void {
	const entries = Object.entries(validateField(field, envSchema)).map(([name, value]) => [name, value ?? ""] as const);
	for (const [name, value] of entries) {
		const fault = faultOfVariable(name, value);
		if (fault) throw new AgentFileError(field.line, `"${field.key}" cannot set "${truncateText(name, 60)}": ${fault}`);
	}
	draft.env =
		entries.length > 0 ? Object.fromEntries(entries.map(([name, value]) => [name, String(value)])) : undefined;
}

function faultOfVariable(name: string, value: unknown): string | undefined {
	if (!/^[A-Za-z_]\w*$/.test(name)) return "a name has only letters, digits and _, and starts with no digit";
	if (RESERVED_NAME.test(name)) return "that variable is this extension's own";
	if (typeof value === "object") return "its value must be text, so put it in quotes";
	try {
		return void parseEnvValue(String(value));
	} catch (error) {
		return errorMessage(error);
	}
}
