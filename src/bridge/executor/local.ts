/** The local executor, which runs commands on this machine with the user's rights, as pi's built-in tools do. */
import { delimiter, join } from "node:path";
import {
	type BashSpawnHook,
	createBashToolDefinition,
	createLocalBashOperations,
	createLocalPowerShellOperations,
	createPowerShellToolDefinition,
	getAgentDir,
} from "@earendil-works/pi-coding-agent";
import type { CommandVariables } from "../../domain/env-values.ts";
import { SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { shellSettingsOf } from "../../util/shell.ts";
import { claimRunPorts, commandVariablesOf, withLocalVariables } from "./command-variables.ts";
import type { Executor, ExecutorContext } from "./executor.ts";

export async function startLocalExecutor(context: ExecutorContext): Promise<Executor> {
	const { pi, job } = context;
	// Looking for free ports takes a few milliseconds, so an agent that may never run a command does it at its first.
	if (job.grant.limits.some(({ hooks }) => hooks.length > 0) || Object.keys(job.mcpServers).length > 0)
		await claimRunPorts();
	pi.on("tool_call", async ({ toolName }) => void (SHELL_TOOLS.includes(toolName) && (await claimRunPorts())));
	const variables = job.env && (await commandVariablesOf(job));
	if (variables) replaceShellTools(context, variables);
	return {
		tools: [],
		async exec(command, cwd, options) {
			await claimRunPorts();
			// pi puts its own `bin` on the `PATH` of a command only if the command is given no variables.
			const PATH = [join(getAgentDir(), "bin") + delimiter, { name: "PATH", offset: 0 }];
			const env = variables && withLocalVariables(withLocalVariables(process.env, { PATH, PWD: [cwd] }), variables);
			const { tool, shellPath, prefix } = shellSettingsOf(pi);
			if (tool === "powershell") return createLocalPowerShellOperations().exec(command, cwd, { ...options, env });
			const prefixed = prefix ? `${prefix}\n${command}` : command;
			return createLocalBashOperations({ shellPath }).exec(prefixed, cwd, { ...options, env });
		},
	};
}

/** Gives the agent pi's shell tools with the variables added. Set on the child itself, they would reach its pi. */
function replaceShellTools({ pi, ctx }: ExecutorContext, variables: CommandVariables): void {
	const { shellPath, prefix } = shellSettingsOf(pi);
	const spawnHook: BashSpawnHook = (spawn) => ({
		...spawn,
		env: withLocalVariables({ ...spawn.env, PWD: spawn.cwd }, variables),
	});
	const active = pi.getActiveTools();
	for (const { name, sourceInfo } of pi.getAllTools().filter((tool) => SHELL_TOOLS.includes(tool.name))) {
		// Another extension's shell tool may be a guard, so it is never replaced.
		if (sourceInfo.source !== "builtin")
			throw new Error(
				`Its \`env\` cannot be set, because ${sourceInfo.path} replaces pi's ${name} tool. Leave that extension out with the agent's \`extensions\` field.`,
			);
		pi.registerTool(
			name === "bash"
				? createBashToolDefinition(ctx.cwd, { shellPath, commandPrefix: prefix, spawnHook })
				: createPowerShellToolDefinition(ctx.cwd, { spawnHook }),
		);
	}
	// Registering a tool also activates it in pi.
	pi.setActiveTools(active);
}
