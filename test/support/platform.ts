// What the unit tests cannot count on outside Linux.
import { existsSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const isWindows = process.platform === "win32";

/** Windows allows symlinks only with a privilege, and Wine 8 pretends to make them. */
export const hasSymlinks = (() => {
	const folder = mkdtempSync(join(tmpdir(), "symlink-"));
	try {
		symlinkSync(folder, join(folder, "link"), "dir");
		return existsSync(join(folder, "link"));
	} catch {
		return false;
	} finally {
		rmSync(folder, { recursive: true });
	}
})();
