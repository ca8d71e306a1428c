/** What the operating system holds an agent to. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { isInside, realPath } from "../util/paths.ts";
import { matchesWildcard } from "../util/text.ts";

/** From the one that allows more to the one that allows less. */
export const SANDBOX_MODES = ["workspace-write", "read-only"] as const;
export type SandboxMode = (typeof SANDBOX_MODES)[number];

/** All of it, or these domains. Each may start with `*.` and end in a port. */
export type Network = true | string[];

/** One agent's sandbox. */
export interface Sandbox {
	mode: SandboxMode;
	network: Network;
	/** The tools that its file names, and which it may therefore use although they run outside. */
	namedTools: string[];
}

/** What is left to a run of its own sandbox and of those above it. */
export interface Confinement {
	/** The one directory, besides a temporary one. */
	writable?: string;
	network: Network;
}

export const stricterSandbox = (a: SandboxMode | undefined, b: SandboxMode | undefined): SandboxMode | undefined =>
	SANDBOX_MODES.findLast((mode) => mode === a || mode === b);

export function commonNetwork(a: Network, b: Network): Network {
	if (a === true || b === true) return a === true ? b : a;
	const within = (entries: string[], wider: string[]): string[] =>
		entries.filter((entry) =>
			wider.some((wide) => matchesWildcard(wide, entry) || matchesWildcard(`${wide}:*`, entry)),
		);
	return [...new Set([...within(a, b), ...within(b, a)])];
}

/** @param limits Those of a run, its own first. Undefined if none has a sandbox. */
export function confinementOf(limits: readonly { cwd: string; sandbox?: Sandbox }[]): Confinement | undefined {
	const sandboxes = limits.flatMap(({ sandbox }) => sandbox ?? []);
	if (sandboxes.length === 0) return undefined;
	const places = limits.filter(({ sandbox }, index) => sandbox || index === 0).map(({ cwd }) => realPath(cwd));
	const innermost = places.find((place) => places.every((other) => isInside(place, other)));
	return {
		writable: sandboxes.some(({ mode }) => mode === "read-only") ? undefined : innermost,
		network: sandboxes.map(({ network }) => network).reduce(commonNetwork),
	};
}

/** What lies in these runs outside: git's hooks, pi's extensions, and agent files that could take a confined agent's name. */
export const RESERVED_NAMES: string[] = [".git", CONFIG_DIR_NAME, ".claude", ".codex", ".opencode"];
/** A new agent file in the others takes no name, but one that is there may be the confined agent's own. */
export const PROTECTED_NAMES: string[] = [
	...RESERVED_NAMES,
	".github/agents",
	".gemini",
	".cursor",
	"opencode.json",
	"opencode.jsonc",
];

const IN_HOME = `${CONFIG_DIR_NAME} .ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .pgpass .git-credentials .vault-token
	.password-store .terraform.d .cargo/credentials .cargo/credentials.toml .gem/credentials .cache/huggingface/token
	.claude .claude.json .codex .gemini .copilot .cursor .local/share/opencode .local/share/keyrings Library/Keychains`;
const IN_CONFIG = "gcloud gh glab-cli git/credentials opencode github-copilot op rclone";
const NAMED_BY = `GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE KUBECONFIG
	GNUPGHOME CLAUDE_CONFIG_DIR CODEX_HOME`;

/** Where keys are kept, with links followed. pi's own files may be links into the user's dotfiles. */
export function secretPaths(): string[] {
	const under = (folder: string, names: string): string[] => names.split(/\s+/).map((name) => join(folder, name));
	const agentDir = resolve(getAgentDir());
	const paths = [
		agentDir,
		...under(agentDir, "auth.json models.json mcp.json mcp-auth.json settings.json"),
		...under(homedir(), IN_HOME),
		...under(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), IN_CONFIG),
		...NAMED_BY.split(/\s+/).flatMap((name) => process.env[name] || []),
	];
	return [...new Set(paths.map((path) => realPath(resolve(path))))];
}
