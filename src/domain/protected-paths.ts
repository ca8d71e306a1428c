/** What a confined agent may not write, and what it may not even read. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { realPath } from "../util/paths.ts";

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
