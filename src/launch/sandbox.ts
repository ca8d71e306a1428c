/** Builds the command line that runs a command in a sandbox, and tests whether a sandbox can start on this machine. */
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import type { SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { execa } from "execa";
import { pathVariableWithUntrustedLast } from "../domain/confined-writes.ts";
import { credentialPaths } from "../domain/protected-paths.ts";
import { type NetworkAccess, outermostPaths } from "../domain/sandbox.ts";
import type { EnvVariableChanges } from "../domain/worktree.ts";
import { removeScratchDirectory, scratchDirectory } from "../processes/marks.ts";
import { tryOrLog } from "../util/debug.ts";
import { isInside, PACKAGE_ROOT, realPath } from "../util/paths.ts";
import { pickEnvVariables, quoteForShell } from "../util/posix.ts";
import { oneLine } from "../util/text.ts";
import type { SandboxPlaceholderClaim } from "./placeholders.ts";
import { prepareSandboxMounts, type SandboxMounts } from "./sandbox-mounts.ts";
import { newChildProcessMarks } from "./spawn.ts";
import { readToolchainSettings, type ToolchainSettings } from "./toolchains.ts";

const PROBE_TIMEOUT_MS = 60_000;
const LOOPBACK = ["localhost", "127.0.0.1", "::1"];

/**
 * The only environment variables that are passed into a sandbox: those that toolchains need. An allow list is used
 * because a variable of any name may hold an API key.
 */
const PASSED_VARIABLES = `PATH HOME USER LOGNAME SHELL TERM TZ CI NO_COLOR LANG LANGUAGE LC_* XDG_*_HOME LD_LIBRARY_PATH PKG_CONFIG_PATH CC CXX
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_ENV NODE_PATH NVM_DIR VOLTA_HOME PNPM_HOME
	PYTHONPATH VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT GOPATH GOROOT CARGO_HOME RUSTUP_HOME JAVA_HOME GEM_HOME DOTNET_ROOT SDKROOT
	PI_CURRENT_AGENT_NAME PI_SUBAGENT_DEPTH PI_SUBAGENT_MARKS`;
const PROXY_VARIABLES = "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

/** Whether one of this process's variables is set here and hidden in a sandbox. */
export const isHiddenInSandbox = (name: string): boolean =>
	name in process.env && !(name in pickEnvVariables(PASSED_VARIABLES));

/** What a sandboxed command may read, write and reach on the network. */
export interface SandboxOptions {
	/** An empty directory in which the sandbox keeps its temporary files. */
	scratch: string;
	/** The directory in which the agent works. */
	cwd: string;
	/** The paths, besides its temporary directory, that the sandboxed command may write in. */
	writable: string[];
	/** The paths that the sandboxed command may read even if they lie inside a hidden credential directory. */
	readable: string[];
	/** The paths inside `writable` that the sandboxed command may not write. */
	readOnly: string[];
	network: NetworkAccess;
	unixSockets?: boolean;
	/** The placeholder claims that the sandbox process releases when it exits. */
	claims: SandboxPlaceholderClaim[];
	/** For a run in a worktree, returns the changes that point the sandbox's variables at that worktree. */
	relocate?(variables: NodeJS.ProcessEnv): EnvVariableChanges;
}

/** The program, arguments and spawn options that start a sandboxed command. */
export interface SandboxCommand {
	program: string;
	args: string[];
	options: { cwd: string; env: Record<string, string> };
}

/** Creates the sandbox's temporary directories, and returns what to spawn in order to run `command` in the sandbox. */
export function prepareSandboxCommand(command: string, sandbox: SandboxOptions): SandboxCommand {
	const { network, claims, cwd, writable, readable, unixSockets } = sandbox;
	// The sandbox runtime starts in an empty directory, because it creates placeholder files in its working directory.
	const [empty, temporary] = ["empty", "own"].map((name) => join(realPath(sandbox.scratch), name)) as [string, string];
	for (const folder of [empty, temporary]) mkdirSync(folder, { recursive: true, mode: 0o700 });
	const literalPaths = (paths: string[]): { path: string; literal: true }[] =>
		paths.map((path) => ({ path, literal: true }));
	const secrets = credentialPaths();
	const isLinux = process.platform === "linux";
	const toolchains = readToolchainSettings();
	const remounted = [...writable, ...readable];
	const isOffline = network !== true && network.length === 0;
	const mounts: SandboxMounts = isLinux
		? prepareSandboxMounts({ ...toolchains, secrets, scratch: dirname(empty), cwd, remounted, isOffline })
		: { args: [], listings: [], omitted: [], caches: [] };
	// The sandbox runtime mounts an `allowRead` directory read-only on top of a writable directory inside it. Adding the
	// writable directory to `denyRead` makes the runtime mount it again afterwards, so that it stays writable.
	const writableInReadable = writable.filter(
		(inner) => isLinux && readable.some((path) => path !== inner && isInside(inner, path)),
	);
	// The sandbox runtime hides a credential directory by mounting an empty tmpfs on it, where writes would seem to
	// succeed. These directories are therefore remounted read-only.
	const hiddenDirectories = outermostPaths(secrets).filter(
		(path) => isLinux && tryOrLog(`looking at ${path}`, () => statSync(path, { throwIfNoEntry: false }))?.isDirectory(),
	);
	// The runtime makes a credential file unreadable, which stops some programs. A file that a listing omits is just absent.
	const masked = secrets.filter((path) => hiddenDirectories.includes(path) || !mounts.omitted.includes(path));
	const config = {
		network: {
			...(network !== true && { allowedDomains: network }),
			deniedDomains: [],
			allowLocalBinding: mayUseLoopback(network),
			allowAllUnixSockets: unixSockets,
		},
		filesystem: {
			denyRead: literalPaths([...masked, ...writableInReadable]),
			allowRead: literalPaths([temporary, ...readable]),
			allowWrite: literalPaths([temporary, ...writable]),
			// By default the sandbox runtime lets every sandbox write in `/tmp/claude` and in npm's log directory.
			denyWrite: literalPaths(["/tmp/claude", join(homedir(), ".npm", "_logs"), ...sandbox.readOnly]),
		},
	} satisfies Partial<Record<keyof SandboxRuntimeConfig, unknown>>;
	const PATH = [join(getAgentDir(), "bin"), process.env.PATH].join(delimiter);
	// `bwrap` is looked up outside the sandbox, so the user's own order of PATH is restored only inside.
	const environment = {
		...pickEnvVariables(network === true ? `${PASSED_VARIABLES} ${PROXY_VARIABLES}` : PASSED_VARIABLES),
		PATH: pathVariableWithUntrustedLast(PATH),
	};
	const inside = { ...toolchainVariables(toolchains, mounts.caches, temporary), ...proxyVariables(network), PATH };
	const { JAVA_TOOL_OPTIONS, ...variables }: EnvVariableChanges = {
		...inside,
		...sandbox.relocate?.({ ...environment, ...inside }),
	};
	const assignments = Object.entries(variables).flatMap(([name, value]) =>
		value === null ? [] : quoteForShell(`${name}=${value}`),
	);
	// The runtime's own `JAVA_TOOL_OPTIONS`, which points Java at the proxy, is kept.
	const java = `JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS "${quoteForShell(JAVA_TOOL_OPTIONS ?? "")}`;
	const firstMounts = join(dirname(empty), "mounts");
	writeFileSync(firstMounts, mounts.args.map((arg) => `${arg}\0`).join(""));
	const order = {
		...{ config, environment, claims },
		command: `${isLinux ? loopbackRelays(network) : ""}exec env ${assignments.join(" ")} ${java} ${command}`,
		firstMounts: isLinux ? quoteForShell(firstMounts) : undefined,
		lastMounts: [...hiddenDirectories, ...mounts.listings]
			.map((path) => ` --remount-ro ${quoteForShell(path)}`)
			.join(""),
	};
	const env = {
		PATH: environment.PATH,
		PI_SUBAGENT_SANDBOX_ORDER: JSON.stringify(order),
		CLAUDE_CODE_TMPDIR: temporary,
		// `BUN_BE_BUN` makes a pi that was compiled with Bun act as plain Bun, and run `sandbox-main.mjs` instead of pi.
		BUN_BE_BUN: "1",
	};
	const script = join(PACKAGE_ROOT, "src", "launch", "sandbox-main.mjs");
	return { program: process.execPath, args: [script], options: { cwd: empty, env } };
}

/**
 * The environment variables that let toolchains work in the sandbox. A cache that is not among the `mounted` ones is
 * moved into the temporary directory, since the home directory is read-only.
 */
function toolchainVariables(
	{ caches, variables }: ToolchainSettings,
	mounted: string[],
	temporary: string,
): Record<string, string> {
	const moved = caches.flatMap(({ path, variable }) =>
		variable && !mounted.some((one) => isInside(path, one)) ? [[variable, join(temporary, variable)]] : [],
	);
	// Java ignores `TMPDIR`, and Maven 3.9 ignores Java's proxy unless it is told otherwise.
	const java = `-Djava.io.tmpdir="${temporary}" -Daether.connector.http.useSystemProperties=true`;
	return {
		...variables,
		...Object.fromEntries(moved),
		TMPDIR: temporary,
		npm_config_logs_dir: join(temporary, "npm-logs"),
		// uv warns at each install when it cannot make hard links from its cache, which is on another mount.
		UV_LINK_MODE: "copy",
		JAVA_TOOL_OPTIONS: `${variables.JAVA_TOOL_OPTIONS ?? ""} ${java}`,
	};
}

/**
 * Whether a sandbox may listen on and connect to any port of localhost. On Linux it has a loopback of its own. On macOS
 * it shares the machine's, with the user's databases and servers, so there `network` must name localhost without a port.
 */
export function mayUseLoopback(network: NetworkAccess, platform: string = process.platform): boolean {
	return (
		platform === "linux" || network === true || network.some((entry) => LOOPBACK.includes(entry.replace(/[[\]]/g, "")))
	);
}

/** The environment variables that override those with which the sandbox runtime points programs at its proxy. */
function proxyVariables(network: NetworkAccess): Record<string, string> {
	if (network === true || network.length === 0) return {};
	// A loopback name in the `network` list goes through the proxy, and so reaches the real machine. The other loopback
	// names go in `NO_PROXY`, and so reach the sandbox's own loopback interface.
	const hosts = network.map((entry) => entry.replace(/:\d+$|[[\]]/g, ""));
	const direct = LOOPBACK.filter((name) => !hosts.includes(name)).join(",");
	return { NO_PROXY: direct, no_proxy: direct, NODE_USE_ENV_PROXY: "1" };
}

/**
 * Shell commands that relay each listed port of this machine's loopback through the proxy. Go and Java never use a proxy
 * for a loopback address, and would otherwise miss a local registry.
 */
function loopbackRelays(network: NetworkAccess): string {
	const entries = network === true ? [] : network.filter((entry) => /^(localhost|127\.0\.0\.1):\d+$/.test(entry));
	const relays = entries.map(
		(entry) =>
			`socat TCP4-LISTEN:${entry.split(":")[1]},bind=127.0.0.1,fork,reuseaddr,backlog=128 "PROXY:localhost:${entry},proxyport=\${proxy##*:},proxyauth=\${proxy%@*}" </dev/null >/dev/null 2>&1 & `,
	);
	return `proxy=\${HTTP_PROXY#*//}; ${relays.join("")}`;
}

let probe: Promise<string | undefined> | undefined;

/**
 * Says why no sandbox can start on this machine, or resolves with undefined if one can. Only success is cached, so that
 * installing a missing program takes effect at once.
 */
export async function whyNoSandbox(): Promise<string | undefined> {
	probe ??= probeSandbox();
	const cause = await probe;
	if (cause) probe = undefined;
	return cause;
}

async function probeSandbox(): Promise<string | undefined> {
	if (process.platform === "win32") return "On Windows there is none; run pi in WSL 2.";
	const marks = newChildProcessMarks();
	try {
		const scratch = scratchDirectory(marks);
		const sandbox = { scratch, cwd: scratch, writable: [], readable: [], readOnly: [], network: [], claims: [] };
		const { program, args, options } = prepareSandboxCommand("true", sandbox);
		const result = await execa(program, args, {
			...options,
			stdin: "ignore",
			reject: false,
			timeout: PROBE_TIMEOUT_MS,
		});
		return result.failed ? explainSandboxProbeFailure(result.stderr || (result.shortMessage ?? "")) : undefined;
	} finally {
		removeScratchDirectory(marks);
	}
}

export function explainSandboxProbeFailure(stderr: string, platform: string = process.platform): string {
	if (/Cannot find (package|module) .@anthropic-ai\/sandbox-runtime/.test(stderr))
		return `The optional package @anthropic-ai/sandbox-runtime is missing. Run \`npm install --omit=dev\` in ${PACKAGE_ROOT}.`;
	if (platform === "darwin")
		return `None can start here (${oneLine(stderr, 300)}). macOS needs /usr/bin/sandbox-exec, which does not work inside another sandbox: start pi from a plain terminal.`;
	const advice = /not (found|installed|available)/.test(stderr)
		? "Install bubblewrap, socat and ripgrep, as with `apt install bubblewrap socat ripgrep`."
		: "It needs bubblewrap, socat and ripgrep, and user namespaces, which a container or AppArmor may forbid.";
	return `None can start here (${oneLine(stderr, 300)}). ${advice}`;
}
