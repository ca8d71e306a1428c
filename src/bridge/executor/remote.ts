/** The remote executor, which runs an agent's tools on another machine, in a copy of its worktree. */

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, posix, relative } from "node:path";
import { CORE_TOOLS, EDIT_TOOLS, READ_TOOLS } from "../../domain/tool-kinds.ts";
import type { EnclosingWorktree, GitTreeForRemoteMachine } from "../../domain/worktree.ts";
import { withoutIgnoredAtSign } from "../../rules/tool-paths.ts";
import { logDebugError } from "../../util/debug.ts";
import { once } from "../../util/lazy.ts";
import { isInside } from "../../util/paths.ts";
import { pickEnvVariables, quoteForShell } from "../../util/posix.ts";
import { errorMessage, joinFirstItems, oneLine } from "../../util/text.ts";
import { onAbort } from "../../util/waiting.ts";
import { envChangesForWorktree } from "../../workspace/worktree/relocation.ts";
import { CACHE_FOLDER_NAME } from "../../workspace/worktree/tool-folders.ts";
import { commandVariablesOf, shellAssignmentsOf } from "./command-variables.ts";
import { ExecutorConnection, executorScriptPath } from "./connection.ts";
import type { Executor, ExecutorContext } from "./executor.ts";
import { createExecutorCommandRunner, type ExecutorShell } from "./executor-shell.ts";
import { RemoteWorktreeMirror } from "./mirror.ts";
import { createExecutorTools } from "./tools.ts";
import { startTransportProcess } from "./transport.ts";

/**
 * How long the client and the remote shell each wait without hearing from the other, and how long the remote shell gets
 * to clean up.
 */
const SILENCE_TIMEOUT_SECONDS = 30;
/**
 * The only environment variables that the `runOn` command gets: those that ssh, docker, kubectl or srun need to find
 * their settings. srun, and ssh with `SendEnv`, would forward any others, API keys included, to the remote machine.
 */
const RUN_ON_VARIABLES = `PATH HOME USER LOGNAME SSH_AUTH_SOCK KRB5CCNAME KUBECONFIG AWS_PROFILE CLOUDSDK_CONFIG SLURM_CONF
	DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY XDG_CONFIG_HOME XDG_RUNTIME_DIR PI_SUBAGENT_MARKS`;

/** Starts a shell on another machine with the `runOn` command, and copies the worktree there. */
export async function startRemoteExecutor(
	context: ExecutorContext,
	runOn: string[],
	isolation: EnclosingWorktree,
	shipment: GitTreeForRemoteMachine,
): Promise<Executor> {
	const { pi, ctx, link, job } = context;
	const runOnLabel = oneLine(runOn.join(" "), 60);
	// The `runOn` command does not start in the worktree, where changes pulled from the remote machine could replace a
	// script that the command names.
	const spawnOptions = {
		cwd: [job.project.cwd].find(existsSync) ?? homedir(),
		env: pickEnvVariables(RUN_ON_VARIABLES),
		extendEnv: false,
	};
	const transport = startTransportProcess(
		"bash",
		["--norc", executorScriptPath("tether.sh"), ...runOn, "bash"],
		spawnOptions,
	);
	const connection = new ExecutorConnection(
		transport,
		`The link through \`${runOnLabel}\``,
		`pi-subagent-${job.sessionId.slice(-12)}`,
		SILENCE_TIMEOUT_SECONDS,
	);
	const killTransport = (): void => void transport.lifeline.end("0\n");
	onAbort(connection.lost, killTransport);
	connection.onWaiting = (line) => link.send({ type: "waiting", reason: `${runOnLabel} (${oneLine(line, 80)})` });
	const { root, home } = await link.waitFor(runOnLabel, connection.ready);
	transport.lifeline.write(`${SILENCE_TIMEOUT_SECONDS}\n`);

	const remoteRoot = posix.join(root, "work");
	const mirror = new RemoteWorktreeMirror(connection, root, isolation.path, shipment);
	const executorShell: ExecutorShell = {
		connection,
		toExecutorPath: createPathTranslator([isolation.path, ...isolation.originals], remoteRoot),
		shell: { path: "bash", prefix: pathRelocationScript(isolation, remoteRoot) },
		assignments: shellAssignmentsOf(await commandVariablesOf({ ...job, isolation: undefined }), () => false),
	};
	const disconnect = (): Promise<void> => {
		transport.lifeline.end();
		return link.declareWaitIfSlow("the other machine to clean up", connection.close());
	};
	try {
		await link.declareWaitIfSlow("its files to be sent", mirror.send(executorShell.toExecutorPath(ctx.cwd)));
	} catch (error) {
		await disconnect();
		throw error;
	}

	const pullFailed = new AbortController();
	// After a failed pull, the remote copy holds the only copy of the last turn's work, so it stays on that machine.
	const keepRemoteCopy = once(async () => {
		const path = await mirror.keepRemoteCopy();
		link.note(`Warning: its files were left on the other machine, in ${path}. Take what you need, and remove ${root}.`);
	});
	const pullChanges = (): Promise<void> =>
		link.declareWaitIfSlow("its changes to come back", mirror.pullChanges()).catch(async (error: unknown) => {
			await keepRemoteCopy().catch((cause: unknown) => logDebugError("keeping the remote copy", cause));
			pullFailed.abort(error);
			throw error;
		});

	// The agent sees remote paths, but the guards judge local ones. So a tool call's path is translated to the local
	// worktree, and paths in its result are translated back.
	pi.on("tool_call", async ({ toolName, input }) => {
		const toolInput: Record<string, unknown> = input;
		if (!CORE_TOOLS.includes(toolName) || typeof toolInput.path !== "string") return;
		const path = (await withoutIgnoredAtSign(toolInput.path, ctx.cwd)).replace(/^~(?=$|\/)/, () => home);
		if (posix.isAbsolute(path)) toolInput.path = createPathTranslator([remoteRoot], isolation.path)(path);
	});
	pi.on("tool_result", ({ toolName, content, isError }) => {
		if (!CORE_TOOLS.includes(toolName) || toolName === "bash" || !(isError || EDIT_TOOLS.includes(toolName)))
			return undefined;
		const toRemotePaths = (text: string): string => text.replaceAll(isolation.path, () => remoteRoot);
		return {
			content: content.map((part) => (part.type === "text" ? { ...part, text: toRemotePaths(part.text) } : part)),
		};
	});
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		systemPromptOptions.cwd = executorShell.toExecutorPath(ctx.cwd);
	});
	// A turn's changes are pulled back during the next model request. The reply waits for the pull at `message_end`, so
	// that no tool changes the remote files in the middle of it.
	let pendingPull: Promise<void> | undefined;
	pi.on("turn_end", ({ toolResults }) => {
		if (toolResults.some(({ toolName }) => !READ_TOOLS.includes(toolName)))
			// A failed pull ends the run through `pullFailed`.
			pendingPull = pullChanges().catch(() => {});
	});
	pi.on("message_end", ({ message }) => (message.role === "assistant" ? pendingPull : undefined));

	const lost = new AbortController();
	for (const signal of [connection.lost, pullFailed.signal])
		onAbort(signal, () =>
			lost.abort(new Error(`${errorMessage(signal.reason)}\nThe worktree has its work up to the turn before.`)),
		);
	return {
		...createExecutorTools(pi, ctx.cwd, executorShell),
		exec: createExecutorCommandRunner(executorShell),
		locationPrompt: locationPromptOf(remoteRoot, isolation),
		remoteRoot,
		lost: lost.signal,
		pullChanges,
		afterSetup: () => mirror.setIgnoredBaseline(),
		async close() {
			try {
				if (lost.signal.aborted) return;
				await pullChanges();
				const ignored = (await mirror.listNewlyIgnored()).filter(
					(path) => !CACHE_FOLDER_NAME.test(posix.basename(path)),
				);
				if (ignored.length > 0)
					link.note(`These ignored files stayed on the other machine, and are gone: ${joinFirstItems(ignored, 10)}`);
				const edited = await mirror.listLocalEdits();
				if (edited.length > 0)
					link.note(
						`Warning: these files were changed in the worktree on this machine, so the agent and its check saw other versions: ${joinFirstItems(edited, 10)}`,
					);
			} finally {
				await disconnect();
			}
		},
	};
}

/**
 * Returns a function that moves a path from the first of `roots` that contains it to the same relative path under `to`.
 * The function returns any other path unchanged.
 */
function createPathTranslator(roots: string[], to: string): (path: string) => string {
	return (path) => {
		const root = roots.find((candidate) => isInside(path, candidate));
		return root === undefined ? path : join(to, relative(root, path));
	};
}

function locationPromptOf(remoteRoot: string, { originals }: EnclosingWorktree): string {
	const root = originals.at(-1);
	return [
		`Your tools run on another machine, in ${remoteRoot}, which is a copy of the user's checkout, ${root}.`,
		`Where you are told of ${root}/x, use ${remoteRoot}/x.`,
		"The copy has one commit, and none of the files that git ignores. Your changes go to the user after each turn, so you need not commit.",
		"Ignored files, and whatever you leave running, are gone when you end.",
	].join("\n");
}

/**
 * Shell code that points the checkout's folders on `PATH` at the remote copy. srun and others forward `PATH`, which on a
 * shared file system would run the programs of the user's own venv.
 */
function pathRelocationScript(isolation: EnclosingWorktree, remoteRoot: string): string | undefined {
	const toRemotePath = createPathTranslator([isolation.path], remoteRoot);
	const replacements = (process.env.PATH ?? "").split(delimiter).flatMap((entry) => {
		const { PATH: local } = envChangesForWorktree(isolation, { PATH: entry });
		if (!local) return [];
		return `set -- ${[entry, toRemotePath(local)].map(quoteForShell).join(" ")}; PATH=\${PATH/":$1:"/:"$2":}`;
	});
	if (replacements.length === 0) return undefined;
	return ["PATH=:$PATH:", ...replacements, `PATH=\${PATH#:}; PATH=\${PATH%:}; set --`].join("; ");
}
