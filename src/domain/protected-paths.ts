/** The paths that a sandboxed agent may not write, and the credential paths that it may not even read. */
import { homedir } from "node:os";
import { join, relative, resolve, sep } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { isInside, realPath } from "../util/paths.ts";

/**
 * Project paths that a sandboxed agent may neither write nor create, because their contents take effect outside the
 * sandbox: git's hooks and settings, the extensions, agents, skills and settings of coding agents, and the files of
 * editors and shells that the sandbox runtime protects in the directory where it starts.
 */
export const WRITE_PROTECTED_NAMES: string[] =
	`.git ${CONFIG_DIR_NAME} .claude .codex .opencode .gemini .cursor .agents .github/agents .github/skills opencode.json opencode.jsonc
	.mcp.json .vscode .idea .gitmodules .gitconfig .ripgreprc .bashrc .bash_profile .zshrc .zprofile .profile`.split(
		/\s+/,
	);

/**
 * Whether a real path is one that no sandbox may write. Only the part of the path below `project` counts, since a project
 * may itself be in a protected folder, as a worktree is.
 */
export function isProtectedPath(path: string, project: string): boolean {
	const isInProject = isInside(path, project);
	const segments = `/${(isInProject ? relative(project, path) : path).split(sep).join("/")}/`.toLowerCase();
	return (
		WRITE_PROTECTED_NAMES.some((name) => segments.includes(`/${name}/`)) ||
		credentialPaths().some((secret) => isInside(path, secret) && !(isInProject && isInside(project, secret)))
	);
}

const SECRETS_IN_HOME = `${CONFIG_DIR_NAME} .ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .pgpass .git-credentials .vault-token
	.password-store .terraform.d .cargo/credentials .cargo/credentials.toml .gem/credentials .cache/huggingface/token
	.claude .claude.json .codex .gemini .copilot .cursor .local/share/opencode .local/share/keyrings Library/Keychains
	.local/share/uv/credentials .m2/settings-security.xml .composer/auth.json .bundle/config .huggingface`;
const SECRETS_IN_XDG_CONFIG = `gcloud gh glab-cli git/credentials opencode github-copilot op rclone pnpm/auth.ini
	pypoetry/auth.toml pdm/config.toml composer/auth.json containers/auth.json helm/registry`;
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
		...under(process.env.CARGO_HOME || join(homedir(), ".cargo"), "credentials credentials.toml"),
		...SECRET_PATH_VARIABLES.split(/\s+/).flatMap((name) => process.env[name] || []),
	];
	return [...new Set(paths.map((path) => realPath(resolve(path))))];
}
