/** The paths that a sandboxed agent may not write, and the credential paths that it may not even read. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { realPath } from "../util/paths.ts";

/**
 * Directories that a sandboxed agent may neither write nor create, because their contents take effect outside the
 * sandbox: git hooks, pi extensions, and agent files that could override the sandboxed agent by taking its name.
 */
export const SANDBOX_RESERVED_NAMES: string[] = [".git", CONFIG_DIR_NAME, ".claude", ".codex", ".opencode"];
/**
 * Project paths that a sandboxed agent may not write if they exist. Beyond the reserved names, these hold other tools'
 * agent files: a new file there cannot take over an agent's name, but an existing file may define the sandboxed agent.
 */
export const WRITE_PROTECTED_NAMES: string[] = [
	...SANDBOX_RESERVED_NAMES,
	".github/agents",
	".gemini",
	".cursor",
	"opencode.json",
	"opencode.jsonc",
];

const SECRETS_IN_HOME = `${CONFIG_DIR_NAME} .ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .pgpass .git-credentials .vault-token
	.password-store .terraform.d .cargo/credentials .cargo/credentials.toml .gem/credentials .cache/huggingface/token
	.claude .claude.json .codex .gemini .copilot .cursor .local/share/opencode .local/share/keyrings Library/Keychains`;
const SECRETS_IN_XDG_CONFIG = "gcloud gh glab-cli git/credentials opencode github-copilot op rclone";
const SECRET_PATH_VARIABLES = `GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE KUBECONFIG
	GNUPGHOME CLAUDE_CONFIG_DIR CODEX_HOME`;

/**
 * The paths at which credentials are usually stored, with symlinks resolved. pi's own files are listed one by one,
 * because each may be a symlink that leads out of pi's directory and into the user's dotfiles.
 */
export function credentialPaths(): string[] {
	const under = (folder: string, names: string): string[] => names.split(/\s+/).map((name) => join(folder, name));
	const agentDir = resolve(getAgentDir());
	const paths = [
		agentDir,
		...under(agentDir, "auth.json models.json mcp.json mcp-auth.json settings.json"),
		...under(homedir(), SECRETS_IN_HOME),
		...under(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), SECRETS_IN_XDG_CONFIG),
		...SECRET_PATH_VARIABLES.split(/\s+/).flatMap((name) => process.env[name] || []),
	];
	return [...new Set(paths.map((path) => realPath(resolve(path))))];
}
