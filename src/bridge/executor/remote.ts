/** An executor whose tools run on another machine, in a copy of the worktree. */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, posix, relative } from "node:path";
import { CORE_TOOLS, EDIT_TOOLS, READ_TOOLS } from "../../domain/tool-kinds.ts";
import type { Isolation, Shipment } from "../../domain/worktree.ts";
import { isInside } from "../../util/paths.ts";
import { pickVariables } from "../../util/posix.ts";
import { errorMessage, oneLine, someOf } from "../../util/text.ts";
import { onAbort } from "../../util/waiting.ts";
import { startCarrier } from "./carrier.ts";
import { Connection, scriptFile } from "./connection.ts";
import type { Executor, Site } from "./executor.ts";
import { commandRunner, type FarSide } from "./far-side.ts";
import { Mirror } from "./mirror.ts";
import { farTools } from "./tools.ts";

/** How long either end bears silence, and how long the far end gets to clean up. */
const PATIENCE_SECONDS = 30;
/** What an engine needs to find its own settings. srun, and ssh with SendEnv, would pass on whatever else they were given. */
const FOR_THE_ENGINE = `PATH HOME USER LOGNAME SSH_AUTH_SOCK KRB5CCNAME KUBECONFIG AWS_PROFILE CLOUDSDK_CONFIG SLURM_CONF
	DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY XDG_CONFIG_HOME XDG_RUNTIME_DIR PI_SUBAGENT_MARKS`;

export async function remoteExecutor(
	site: Site,
	runOn: string[],
	isolation: Isolation,
	shipment: Shipment,
): Promise<Executor> {
	const { pi, ctx, link, job } = site;
	const engine = oneLine(runOn.join(" "), 60);
	// Not in the worktree, where what comes back could change a script that the command names.
	const start = {
		cwd: [job.project.cwd].find(existsSync) ?? homedir(),
		env: pickVariables(FOR_THE_ENGINE),
		extendEnv: false,
	};
	const carrier = startCarrier("bash", ["--norc", scriptFile("tether.sh"), ...runOn, "bash"], start);
	const connection = new Connection(
		carrier,
		`The link through \`${engine}\``,
		`pi-subagent-${job.sessionId.slice(-12)}`,
		PATIENCE_SECONDS,
	);
	const cutOff = (): void => void carrier.lifeline.end("0\n");
	onAbort(connection.lost, cutOff);
	connection.onWaiting = (line) => link.send({ type: "waiting", reason: `${engine} (${oneLine(line, 80)})` });
	const { root, home } = await link.waitFor(engine, connection.ready);
	carrier.lifeline.write(`${PATIENCE_SECONDS}\n`);

	const there = posix.join(root, "work");
	const mirror = new Mirror(connection, root, isolation.path, shipment);
	const far: FarSide = {
		connection,
		pathThere: pathMap([isolation.path, ...isolation.originals], there),
		shell: { path: "bash" },
	};
	await link.waitIfSlow("its files to be sent", mirror.send(far.pathThere(ctx.cwd)));
	const bringBack = (): Promise<void> => link.waitIfSlow("its changes to come back", mirror.bringBack());
	const failed = new AbortController();

	// The guards judge paths as they are here, and the agent hears of them as they are there.
	pi.on("tool_call", ({ toolName, input }) => {
		const given: Record<string, unknown> = input;
		if (!CORE_TOOLS.includes(toolName) || typeof given.path !== "string") return;
		const path = given.path.replace(/^@/, "").replace(/^~(?=$|\/)/, () => home);
		if (posix.isAbsolute(path)) given.path = pathMap([there], isolation.path)(path);
	});
	pi.on("tool_result", ({ toolName, content, isError }) => {
		if (!CORE_TOOLS.includes(toolName) || toolName === "bash" || !(isError || EDIT_TOOLS.includes(toolName)))
			return undefined;
		const respell = (text: string): string => text.replaceAll(isolation.path, () => there);
		return { content: content.map((part) => (part.type === "text" ? { ...part, text: respell(part.text) } : part)) };
	});
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		systemPromptOptions.cwd = far.pathThere(ctx.cwd);
	});
	// A turn's changes come back while the model thinks, and before any other is made.
	let returning: Promise<void> | undefined;
	pi.on("turn_end", ({ toolResults }) => {
		if (toolResults.some(({ toolName }) => !READ_TOOLS.includes(toolName)))
			returning = bringBack().catch((error: unknown) => failed.abort(error));
	});
	pi.on("message_end", ({ message }) => (message.role === "assistant" ? returning : undefined));

	const lost = new AbortController();
	for (const signal of [connection.lost, failed.signal])
		onAbort(signal, () =>
			lost.abort(new Error(`${errorMessage(signal.reason)}\nThe worktree has its work up to the turn before.`)),
		);
	return {
		tools: farTools(pi, ctx.cwd, far),
		exec: commandRunner(far),
		briefing: briefing(there, isolation),
		root: there,
		lost: lost.signal,
		bringBack,
		afterSetup: () => mirror.forgetIgnored(),
		async close() {
			try {
				if (lost.signal.aborted) return;
				await bringBack();
				const ignored = await mirror.newlyIgnored();
				if (ignored.length > 0)
					link.note(`These ignored files stayed on the other machine, and are gone: ${someOf(ignored, 10)}`);
			} finally {
				carrier.lifeline.end();
				await link.waitIfSlow("the other machine to clean up", connection.close());
			}
		},
	};
}

/** Leads a path inside the first of `roots` that holds it to the same one in `to`, and leaves any other. */
function pathMap(roots: string[], to: string): (path: string) => string {
	return (path) => {
		const root = roots.find((one) => isInside(path, one));
		return root === undefined ? path : join(to, relative(root, path));
	};
}

function briefing(there: string, { originals }: Isolation): string {
	const root = originals.at(-1);
	return [
		`Your tools run on another machine, in ${there}, which is a copy of the user's checkout, ${root}.`,
		`Where you are told of ${root}/x, use ${there}/x.`,
		"The copy has one commit, and none of the files that git ignores. Your changes go to the user after each turn, so you need not commit.",
		"Ignored files, and whatever you leave running, are gone when you end.",
	].join("\n");
}
