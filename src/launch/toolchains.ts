/**
 * What package managers and compilers need in a sandbox: the user's registry settings without their secrets, and caches
 * that can be written while the user's own stay unchanged.
 */
import { readFileSync, statSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { tryOrLog } from "../util/debug.ts";
import { realPath, resolveUserPath } from "../util/paths.ts";
import { pickEnvVariables } from "../util/posix.ts";

/** The variables that choose a registry or a cache. A sandbox gets each after `withoutSecrets` has filtered it. */
const SETTING_VARIABLES = `npm_config_registry NPM_CONFIG_REGISTRY npm_config_@*:registry pnpm_config_registry COREPACK_NPM_REGISTRY
	npm_config_store_dir PIP_*INDEX* PIP_FIND_LINKS PIP_TRUSTED_HOST PIP_CERT PIP_CONFIG_FILE UV_*INDEX UV_*INDEX_URL UV_FIND_LINKS
	UV_CONFIG_FILE UV_NATIVE_TLS UV_INSECURE_HOST UV_PYTHON* UV_PROJECT_ENVIRONMENT GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB
	GOINSECURE GOFLAGS GOTOOLCHAIN CARGO_REGISTRIES_*_INDEX CARGO_REGISTRIES_*_PROTOCOL CARGO_HTTP_CAINFO RUSTUP_TOOLCHAIN
	GIT_SSL_CAINFO MAVEN_OPTS MAVEN_ARGS JAVA_TOOL_OPTIONS`;
const SETTINGS_IN_HOME = ".npmrc .pip/pip.conf";
const SETTINGS_IN_XDG_CONFIG = "pnpm/rc pnpm/config.yaml pip/pip.conf uv/uv.toml go/env";
/** Matches a setting that moves a cache, in any of the settings files or in `MAVEN_OPTS`. */
const CACHE_SETTING =
	/(?:^(cache|cache-dir|store-dir|storeDir|GOMODCACHE|GOCACHE|GOPATH)\s*[=:]\s*"?|<localRepository>\s*)([^"<\r\n]+)|maven\.repo\.local=(\S+)/gm;

/** A directory in which a toolchain keeps what it has downloaded or built. */
export interface ToolchainCache {
	path: string;
	/** The variable that moves the cache, for a sandbox that cannot mount anything over `path`. */
	variable?: string;
	/** True if the toolchain can build from the cache without writing to it. */
	servesReadOnly?: boolean;
}

export interface ToolchainSettings {
	caches: ToolchainCache[];
	/** The text that each settings file has inside the sandbox, by the file's real path. */
	files: Map<string, string>;
	variables: Record<string, string>;
}

/** Removes from a settings file or a variable its comments, its credential settings, and the credentials in its URLs. */
export function withoutSecrets(text: string): string {
	return text
		.replace(/<!--.*?-->|<(servers|password|passphrase)>.*?<\/\1>/gs, "")
		.replace(/<([\w.-]*(?:token|password|secret|key))>[^<]*<\/\1>/gi, "")
		.replace(/(:\/\/)[^\s/]*@/g, "$1")
		.replace(/(:\/\/[^\s?]*)\?[^\s"'<]*/g, "$1")
		.replace(/(^| )-D\S*(token|password|secret)\S*/gi, "")
		.replace(/^\s*[#;].*|^.*(auth|token|password|secret|key|otp|username)["']?[ \t]*(=|: ).*/gim, "");
}

/** Reads the user's toolchain settings, and returns them as a sandbox is to see them. */
export function readToolchainSettings(): ToolchainSettings {
	const home = homedir();
	const folderOf = (variable: string, fallback: string): string => process.env[variable] || join(home, fallback);
	const [config, cargo] = [folderOf("XDG_CONFIG_HOME", ".config"), folderOf("CARGO_HOME", ".cargo")];
	// Java takes the home directory from the user database, and not from `HOME`.
	const mavenHomes = [home, tryOrLog("finding the user", () => userInfo().homedir) ?? home].map((one) =>
		join(one, ".m2"),
	);
	const paths = [
		...SETTINGS_IN_HOME.split(" ").map((name) => join(home, name)),
		...SETTINGS_IN_XDG_CONFIG.split(" ").map((name) => join(config, name)),
		...["config", "config.toml"].map((name) => join(cargo, name)),
		...mavenHomes.map((folder) => join(folder, "settings.xml")),
		...Object.values(pickEnvVariables("PIP_CONFIG_FILE UV_CONFIG_FILE")).flatMap((path) => path ?? []),
	];
	const files = new Map<string, string>();
	for (const path of paths)
		tryOrLog(`reading ${path}`, () => {
			if (statSync(path, { throwIfNoEntry: false })?.isFile())
				files.set(realPath(path), withoutSecrets(readFileSync(path, "utf8")));
		});
	const variables = Object.fromEntries(
		Object.entries(pickEnvVariables(SETTING_VARIABLES)).map(([name, value = ""]) => [name, withoutSecrets(value)]),
	);

	const moved = [...[...files.values(), ...Object.values(variables)].join("\n").matchAll(CACHE_SETTING)].map(
		([, key, inFile, inOption = ""]) => {
			const path = (inFile ?? inOption).trim().replace(/^\$\{(user\.home|HOME)\}/, "~");
			return { key, path: resolveUserPath(key === "GOPATH" ? join(path, "pkg") : path, home) };
		},
	);
	const pnpmHome = process.env.PNPM_HOME || join(folderOf("XDG_DATA_HOME", ".local/share"), "pnpm");
	const store = variables.npm_config_store_dir ?? moved.find(({ key }) => key?.startsWith("store"))?.path;
	// pnpm cannot make hard links from one mount to another, and would start a new store in the project unless it is told
	// where its store is. pnpm 10 reads that from `rc`, and pnpm 11 from the variable.
	const pnpmSettings = realPath(join(config, "pnpm", "rc"));
	variables.pnpm_config_store_dir = store ?? join(pnpmHome, "store");
	files.set(pnpmSettings, `${files.get(pnpmSettings) ?? ""}\nstore-dir=${variables.pnpm_config_store_dir}\n`);

	const named = pickEnvVariables("npm_config_cache NPM_CONFIG_CACHE PIP_CACHE_DIR UV_CACHE_DIR GOCACHE GOMODCACHE");
	const goPackages = join(folderOf("GOPATH", "go").split(delimiter)[0] ?? "", "pkg");
	const caches: ToolchainCache[] = [
		{ path: folderOf("XDG_CACHE_HOME", ".cache"), variable: "XDG_CACHE_HOME" },
		{ path: join(home, ".npm"), variable: "npm_config_cache" },
		{ path: variables.pnpm_config_store_dir, variable: "pnpm_config_store_dir" },
		{ path: goPackages, variable: "GOPATH", servesReadOnly: true },
		...["registry", "git"].map((name) => ({ path: join(cargo, name), servesReadOnly: true })),
		...mavenHomes.flatMap((folder) =>
			["repository", "wrapper"].map((name) => ({ path: join(folder, name), servesReadOnly: true })),
		),
		...Object.entries(named).map(([variable, path = ""]) => ({ path, variable })),
		...moved,
	];
	return {
		caches: caches.filter(({ path }) => isAbsolute(path)).map((cache) => ({ ...cache, path: realPath(cache.path) })),
		files,
		variables: { ...(named as Record<string, string>), ...variables },
	};
}
