/**
 * The bubblewrap mounts that a Linux sandbox gets besides those of the sandbox runtime: throwaway layers over the user's
 * caches, settings files without their secrets, and listings.
 *
 * A listing is a tmpfs that stands for a directory, with each entry of the real directory mounted into it, except the
 * credentials. The runtime's own way to hide a credential, a mount on the file itself, covers no file that is made later,
 * and Linux drops that mount when the file is replaced by a rename. A listing also has room for mount points that the
 * real directory lacks.
 */
import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, readdirSync, readlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathVariableWithUntrustedLast } from "../domain/confined-writes.ts";
import { outermostPaths } from "../domain/sandbox.ts";
import { tryOrLog } from "../util/debug.ts";
import { directoryAndAncestors, isInside, realPath } from "../util/paths.ts";
import type { ToolchainSettings } from "./toolchains.ts";

/** The most entries that a listing may have. bubblewrap takes about 3,000 mounts in all, and slows down with each. */
const MAX_LISTING_ENTRIES = 1000;

interface MountInputs extends ToolchainSettings {
	secrets: string[];
	/** The sandbox's own directory, in which the copies of settings files are written. */
	scratch: string;
	/** The agent's working directory, which no cache's layer may cover. */
	cwd: string;
	/** The paths that the runtime mounts from the real file system afterwards, which covers any mount below them. */
	remounted: string[];
	isOffline: boolean;
}

export interface SandboxMounts {
	/** bubblewrap's arguments for the mounts, which must come before the runtime's. */
	args: string[];
	/** The listings to make read-only, once the runtime has made its mount points in them. */
	listings: string[];
	/** The credentials that a listing leaves out. */
	omitted: string[];
	/** The caches that are usable at their own paths. */
	caches: string[];
}

export function prepareSandboxMounts(inputs: MountInputs): SandboxMounts {
	const { secrets, scratch, cwd, remounted, files } = inputs;
	const usable = inputs.caches.filter(
		({ path }) => ![scratch, cwd].some((one) => isInside(one, path)) && !secrets.some((one) => isInside(path, one)),
	);
	const caches = outermostPaths(usable.map(({ path }) => path));
	const holderOf = (path: string): string =>
		directoryAndAncestors(dirname(path)).find(
			(above) => existsSync(above) || (caches.includes(dirname(above)) && existsSync(dirname(above))),
		) ?? "/";
	const missingCaches = caches.filter((path) => !existsSync(path));
	const covered = [...secrets, ...files.keys()];
	// The system's temporary directory cannot be a listing, because the runtime makes its proxy's sockets there later.
	const listings = [...new Set([...outermostPaths(covered), ...missingCaches].map(holderOf))]
		.filter((path) => !["/", realPath(tmpdir())].includes(path) && !remounted.some((one) => isInside(path, one)))
		.filter((path) => entriesOf(path).length <= MAX_LISTING_ENTRIES);
	const hasMountPoint = (path: string): boolean => existsSync(path) || listings.includes(holderOf(path));

	const cacheMounts = caches.filter(hasMountPoint).map((path) => {
		const overlay = ["--overlay-src", path, "--tmp-overlay", path];
		if (existsSync(path) && canMount(overlay)) return { path, args: overlay };
		const servesAsItIs =
			inputs.isOffline && existsSync(path) && usable.find((one) => one.path === path)?.servesReadOnly;
		return { path, args: servesAsItIs ? [] : ["--tmpfs", path] };
	});
	const listingMounts = listings.map((path) => {
		const entries = entriesOf(path).filter((entry) => !covered.includes(entry));
		return { path, args: ["--tmpfs", path, ...entries.flatMap(mountOfEntry)] };
	});
	const fileMounts = [...files].flatMap(([path, text], index) => {
		const copy = join(scratch, `settings-${index}`);
		writeFileSync(copy, text, { mode: 0o600 });
		return hasMountPoint(path) ? { path, args: ["--ro-bind", copy, path] } : [];
	});
	// A mount covers all earlier mounts below its path, so the outer ones go first.
	const mounts = [...cacheMounts, ...listingMounts, ...fileMounts].sort((a, b) => a.path.length - b.path.length);
	return {
		args: mounts.flatMap(({ args }) => args),
		listings: listings.filter((path) => !caches.some((cache) => isInside(path, cache))),
		omitted: secrets.filter((path) => listings.includes(dirname(path)) && !remounted.includes(path)),
		caches: cacheMounts.map(({ path }) => path),
	};
}

const entriesOf = (directory: string): string[] =>
	(tryOrLog(`listing ${directory}`, () => readdirSync(directory)) ?? []).map((name) => join(directory, name));

/** A symlink is made again, and not mounted, since a mount would show its target even if that is a credential. */
const mountOfEntry = (path: string): string[] =>
	tryOrLog(`looking at ${path}`, () =>
		lstatSync(path).isSymbolicLink() ? ["--symlink", readlinkSync(path), path] : ["--ro-bind-try", path, path],
	) ?? [];

/** Whether bubblewrap can make a mount. An overlay needs bubblewrap 0.11, Linux 5.11 and a file system that allows it. */
const canMount = (args: string[]): boolean =>
	spawnSync("bwrap", ["--unshare-user", "--ro-bind", "/", "/", ...args, "true"], {
		env: { PATH: pathVariableWithUntrustedLast() },
	}).status === 0;
