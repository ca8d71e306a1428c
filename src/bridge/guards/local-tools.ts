/**
 * Guards an agent whose tools run in a sandbox or on a remote machine. The agent's pi process still runs locally with
 * the user's rights and API keys, so other extensions' tools and context files could bypass the executor.
 */
import { credentialPaths } from "../../domain/protected-paths.ts";
import { CORE_TOOLS, isReadOnlyTool } from "../../domain/tool-kinds.ts";
import { patternAllowsTool } from "../../domain/tool-patterns.ts";
import { isInside, PACKAGE_ROOT, realPath } from "../../util/paths.ts";
import { type BridgeContext, refuseToolCall } from "../bridge-context.ts";

/**
 * Hides and blocks tools that would run outside the executor, unless they are read-only or every sandboxed agent in the
 * grant names them. Call `restrictToolsOutsideExecutor` after the tools are activated.
 */
export function restrictToolsOutsideExecutor({ pi, ctx, job, executor }: BridgeContext): void {
	const sandboxes = job.grant.limits.flatMap(({ sandbox }) => sandbox ?? []);
	const isExecutorTool = (name: string): boolean =>
		executor.tools.some((tool) => tool.name === name) &&
		pi
			.getAllTools()
			.some((tool) => tool.name === name && isInside(realPath(tool.sourceInfo.path), realPath(PACKAGE_ROOT)));
	const isNamedByAgents = (name: string): boolean =>
		sandboxes.every(({ namedTools }) => namedTools.some((pattern) => patternAllowsTool(pattern, name)));
	const isAllowed = (name: string): boolean =>
		CORE_TOOLS.includes(name) ? isExecutorTool(name) : isReadOnlyTool(pi, name) || isNamedByAgents(name);

	const hideDisallowedTools = (): void => {
		const active = pi.getActiveTools();
		// A forked child keeps its host's tool declarations unchanged, so that the provider's prompt cache still hits.
		if (job.forkedAt === undefined && !active.every(isAllowed)) pi.setActiveTools(active.filter(isAllowed));
	};
	hideDisallowedTools();
	// An MCP server may connect and add tools after start-up, so disallowed tools are hidden again before each turn.
	pi.on("turn_start", hideDisallowedTools);
	pi.on("tool_call", ({ toolName }) =>
		isAllowed(toolName)
			? undefined
			: refuseToolCall(`${toolName} would not run where this agent's tools do, and its file does not name it.`),
	);

	// pi reads context files outside the sandbox, and an agent may have made one a symlink to a credential. So a context
	// file is kept only if its real path is Markdown, or a file in the agent's directory that is no credential.
	pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
		const workingRoot = realPath(job.isolation?.path ?? ctx.cwd);
		const isSafe = (real: string): boolean =>
			real.endsWith(".md") ||
			(isInside(real, workingRoot) &&
				!credentialPaths().some((secret) => isInside(secret, workingRoot) && isInside(real, secret)));
		options.contextFiles = options.contextFiles?.filter(({ path }) => isSafe(realPath(path)));
	});
}
