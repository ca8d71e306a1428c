/** How to start a command in a sandbox, and whether one can start here. */
import { mkdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import type { SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { execa } from "execa";
import { secretPaths } from "../domain/protected-paths.ts";
import type { Network } from "../domain/sandbox.ts";
import { removeScratch, scratchDirectory } from "../processes/marks.ts";
import { attempt } from "../util/debug.ts";
import { isInside, PACKAGE_ROOT, realPath } from "../util/paths.ts";
import { pickVariables, quoteForShell } from "../util/posix.ts";
import { oneLine } from "../util/text.ts";
import type { Claim } from "./placeholders.ts";
import { newMarks } from "./spawn.ts";

const PROBE_TIMEOUT_MS = 60_000;
const LOOPBACK = ["localhost", "127.0.0.1", "::1"];

/** A key may be in a variable of any name, so only those that toolchains need are passed. */
const PASSED = `PATH HOME USER LOGNAME SHELL TERM TZ CI NO_COLOR LANG LANGUAGE LC_* XDG_*_HOME LD_LIBRARY_PATH PKG_CONFIG_PATH CC CXX
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_ENV NODE_PATH NVM_DIR VOLTA_HOME PNPM_HOME
	PYTHONPATH VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT GOPATH GOROOT CARGO_HOME RUSTUP_HOME JAVA_HOME GEM_HOME DOTNET_ROOT SDKROOT
	PI_CURRENT_AGENT_NAME PI_SUBAGENT_DEPTH PI_SUBAGENT_MARKS`;
const PROXIES = "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

export interface SandboxOrder {
	/** An empty folder that the sandbox may have. */
	scratch: string;
	writable?: string;
	/** Exceptions to what is secret, and to what is writable. */
	readable: string[];
	readOnly: string[];
	network: Network;
	claims: Claim[];
}

export interface SandboxStart {
	program: string;
	args: string[];
	options: { cwd: string; env: Record<string, string> };
}

export function sandboxed(command: string, order: SandboxOrder): SandboxStart {
	const { network, claims, writable } = order;
	// The runtime puts placeholders of its own in the directory that it starts in.
	const [empty, temporary] = ["empty", "own"].map((name) => join(realPath(order.scratch), name)) as [string, string];
	for (const folder of [empty, temporary]) mkdirSync(folder, { recursive: true, mode: 0o700 });
	const literally = (paths: string[]): { path: string; literal: true }[] =>
		paths.map((path) => ({ path, literal: true }));
	const secrets = secretPaths();
	const isLinux = process.platform === "linux";
	// The runtime mounts a readable folder over a writable one in it, unless that one is hidden, and so restored, later.
	const isCovered = isLinux && writable && order.readable.some((path) => path !== writable && isInside(writable, path));
	// A hidden folder is an empty one in memory, where a write would seem to succeed.
	const sealed = secrets.filter(
		(path) =>
			isLinux &&
			attempt(`looking at ${path}`, () => statSync(path, { throwIfNoEntry: false }))?.isDirectory() &&
			!secrets.some((other) => other !== path && isInside(path, other)),
	);
	const config = {
		network: { ...(network !== true && { allowedDomains: network }), deniedDomains: [], allowLocalBinding: true },
		filesystem: {
			denyRead: literally([...secrets, ...(isCovered ? [writable] : [])]),
			allowRead: literally([temporary, ...order.readable]),
			allowWrite: literally([temporary, ...(writable ? [writable] : [])]),
			// The runtime leaves these writable for everyone.
			denyWrite: literally(["/tmp/claude", join(homedir(), ".npm", "_logs"), ...order.readOnly]),
		},
	} satisfies Partial<Record<keyof SandboxRuntimeConfig, unknown>>;
	const PATH = [join(getAgentDir(), "bin"), process.env.PATH].join(delimiter);
	const environment = { ...pickVariables(network === true ? `${PASSED} ${PROXIES}` : PASSED), PATH };
	const settings = Object.entries(variablesInside(temporary, network)).map(([name, value]) =>
		quoteForShell(`${name}=${value}`),
	);
	const whole = `exec env ${settings.join(" ")} ${command}`;
	const mounts = sealed.map((path) => ` --remount-ro ${quoteForShell(path)}`).join("");
	const env = {
		PATH,
		PI_SUBAGENT_SANDBOX_ORDER: JSON.stringify({ config, command: whole, environment, claims, mounts }),
		CLAUDE_CODE_TMPDIR: temporary,
		// A compiled pi then runs the script.
		BUN_BE_BUN: "1",
	};
	const script = join(PACKAGE_ROOT, "src", "launch", "sandbox-main.mjs");
	return { program: process.execPath, args: [script], options: { cwd: empty, env } };
}

/** These overrule the runtime's own. The home is read-only, so caches move. */
function variablesInside(temporary: string, network: Network): Record<string, string> {
	const folders = {
		TMPDIR: temporary,
		XDG_CACHE_HOME: join(temporary, "cache"),
		npm_config_cache: join(temporary, "npm"),
	};
	if (network === true || network.length === 0) return folders;
	// A loopback name that is listed means this machine's, through the proxy. Any other means the sandbox's own.
	const hosts = network.map((entry) => entry.replace(/:\d+$|[[\]]/g, ""));
	const direct = LOOPBACK.filter((name) => !hosts.includes(name)).join(",");
	return { ...folders, NO_PROXY: direct, no_proxy: direct, NODE_USE_ENV_PROXY: "1" };
}

let probe: Promise<string | undefined> | undefined;

/** Undefined if one can start. Only that answer is kept, so what the user then installs counts at once. */
export async function whyNoSandbox(): Promise<string | undefined> {
	probe ??= trySandbox();
	const cause = await probe;
	if (cause) probe = undefined;
	return cause;
}

async function trySandbox(): Promise<string | undefined> {
	if (process.platform === "win32") return "On Windows there is none; run pi in WSL 2.";
	const marks = newMarks();
	try {
		const order = { scratch: scratchDirectory(marks), readable: [], readOnly: [], network: [], claims: [] };
		const { program, args, options } = sandboxed("true", order);
		const result = await execa(program, args, {
			...options,
			stdin: "ignore",
			reject: false,
			timeout: PROBE_TIMEOUT_MS,
		});
		return result.failed ? explain(result.stderr || (result.shortMessage ?? "")) : undefined;
	} finally {
		removeScratch(marks);
	}
}

function explain(stderr: string): string {
	if (/Cannot find (package|module) .@anthropic-ai\/sandbox-runtime/.test(stderr))
		return `The optional package @anthropic-ai/sandbox-runtime is missing. Run \`npm install --omit=dev\` in ${PACKAGE_ROOT}.`;
	const advice = /not (found|installed|available)/.test(stderr)
		? "Install bubblewrap, socat and ripgrep, as with `apt install bubblewrap socat ripgrep`."
		: "It needs bubblewrap, socat and ripgrep, and user namespaces, which a container or AppArmor may forbid.";
	return `None can start here (${oneLine(stderr, 300)}). ${advice}`;
}
