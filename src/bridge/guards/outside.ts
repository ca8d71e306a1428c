/** For an agent whose tools run elsewhere: what it could still do in its own pi, which has the user's rights and keys. */
import { secretPaths } from "../../domain/protected-paths.ts";
import { CORE_TOOLS, isReadOnlyTool } from "../../domain/tool-kinds.ts";
import { allowsTool } from "../../domain/tool-patterns.ts";
import { isInside, PACKAGE_ROOT, realPath } from "../../util/paths.ts";
import { refuse, type Scope } from "../scope.ts";

/** Call once the tools are active. */
export function guardWhatRunsHere({ pi, ctx, job, executor }: Scope): void {
	const sandboxes = job.grant.limits.flatMap(({ sandbox }) => sandbox ?? []);
	const isOwn = (name: string): boolean =>
		executor.tools.some((tool) => tool.name === name) &&
		pi
			.getAllTools()
			.some((tool) => tool.name === name && isInside(realPath(tool.sourceInfo.path), realPath(PACKAGE_ROOT)));
	const isNamed = (name: string): boolean =>
		sandboxes.every(({ namedTools }) => namedTools.some((pattern) => allowsTool(pattern, name)));
	const isAllowed = (name: string): boolean =>
		CORE_TOOLS.includes(name) ? isOwn(name) : isReadOnlyTool(pi, name) || isNamed(name);

	const hideOthers = (): void => {
		const active = pi.getActiveTools();
		// A fork keeps its host's declarations, for the provider's cache.
		if (job.forkedAt === undefined && !active.every(isAllowed)) pi.setActiveTools(active.filter(isAllowed));
	};
	hideOthers();
	// An MCP server may connect late.
	pi.on("turn_start", hideOthers);
	pi.on("tool_call", ({ toolName }) =>
		isAllowed(toolName)
			? undefined
			: refuse(`${toolName} would not run where this agent's tools do, and its file does not name it.`),
	);

	// pi reads these here, and an agent may have made one a link to a key. A context file of the user's is Markdown.
	pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
		const own = realPath(job.isolation?.path ?? ctx.cwd);
		const isSafe = (real: string): boolean =>
			real.endsWith(".md") ||
			(isInside(real, own) && !secretPaths().some((secret) => isInside(secret, own) && isInside(real, secret)));
		options.contextFiles = options.contextFiles?.filter(({ path }) => isSafe(realPath(path)));
	});
}
