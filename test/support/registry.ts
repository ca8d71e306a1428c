// An npm registry on loopback that serves this checkout's own dependencies, so that an install needs no network.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, dirname, join } from "node:path";
import { ROOT } from "./sandbox.ts";

const readJson = (...path) => JSON.parse(readFileSync(join(ROOT, ...path), "utf8"));

export async function startRegistry() {
	// An optional dependency for another system is in the lock file, but is not installed.
	const folders = Object.keys(readJson("package-lock.json").packages).filter((folder) =>
		existsSync(join(ROOT, folder)),
	);
	const server = createServer((request, response) => {
		const [name, tarball] = decodeURIComponent(request.url.slice(1)).split("/-/");
		if (tarball) {
			const folder = join(ROOT, tarball.replace(/\.tgz$/, ""));
			response.end(
				execFileSync("tar", ["-cz", "--exclude", "node_modules", "-C", dirname(folder), basename(folder)], {
					maxBuffer: 1e9,
				}),
			);
			return;
		}
		const versions = folders
			.filter((folder) => folder.endsWith(`node_modules/${name}`))
			.map((folder) => ({ ...readJson(folder, "package.json"), dist: { tarball: `${url}/${name}/-/${folder}.tgz` } }));
		response.end(
			JSON.stringify({
				name,
				"dist-tags": {},
				versions: Object.fromEntries(versions.map((one) => [one.version, one])),
			}),
		);
	});
	await once(server.listen(0, "127.0.0.1"), "listening");
	const url = `http://127.0.0.1:${server.address().port}`;
	return {
		env: { npm_config_registry: url, npm_config_audit: "false", npm_config_update_notifier: "false" },
		close: () => server.close(),
	};
}
