// A package registry on loopback. The test process downloads the real packages once, with each tool as this machine has
// it configured, and keeps them outside the repository. pi and its commands then reach only this server.
import { exec } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import {
	cpSync,
	existsSync,
	mkdirSync,
	mkdtempSync,
	readdirSync,
	readFileSync,
	renameSync,
	rmSync,
	statSync,
	writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { tmpdir, userInfo } from "node:os";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";

const CACHE = join(tmpdir(), `pi-subagent-packages-${userInfo().uid}`);

/** Runs a shell command without blocking this process, which must go on answering as the mirror. */
export const shell = (command, cwd, env = process.env) =>
	promisify(exec)(command, { cwd, env, shell: "bash" }).then(
		({ stdout }) => stdout,
		(error) => Promise.reject(new Error(`${error.message}${error.stdout}`)),
	);

export function writeFiles(folder, files) {
	for (const [path, content] of Object.entries(files)) {
		mkdirSync(dirname(join(folder, path)), { recursive: true });
		writeFileSync(join(folder, path), typeof content === "string" ? content : `${JSON.stringify(content, null, 2)}\n`);
	}
}

const digest = (algorithm, path, encoding) => createHash(algorithm).update(readFileSync(path)).digest(encoding);

/**
 * For each kind of registry: fills the folder `served` with its files, working in a copy of the project. In an index,
 * `MIRROR_URL` stands for the server's address.
 */
const DOWNLOADS = {
	async npm(project, served) {
		await shell(`npm pack is-number@7.0.0 --pack-destination '${served}'`, project);
		const integrity = `sha512-${digest("sha512", join(served, "is-number-7.0.0.tgz"), "base64")}`;
		const dist = { tarball: "MIRROR_URL/is-number/-/is-number-7.0.0.tgz", integrity };
		const versions = { "7.0.0": { name: "is-number", version: "7.0.0", dist } };
		writeFiles(served, { "is-number/index.json": { name: "is-number", "dist-tags": { latest: "7.0.0" }, versions } });
		mkdirSync(join(served, "is-number/-"));
		renameSync(join(served, "is-number-7.0.0.tgz"), join(served, "is-number/-/is-number-7.0.0.tgz"));
	},
	async python(project, served) {
		// pytest needs colorama on Windows, and the lock file of uv covers every platform.
		const packages =
			"six==1.16.0 pytest==8.3.5 setuptools==75.8.0 colorama==0.4.6 iniconfig==2.0.0 packaging==24.2 pluggy==1.5.0";
		await shell(`python3 -m pip download -q --only-binary :all: -d '${served}' ${packages}`, project);
		for (const wheel of readdirSync(served)) {
			const name = wheel.split("-")[0].toLowerCase().replaceAll("_", "-");
			const link = `<a href="/${wheel}#sha256=${digest("sha256", join(served, wheel), "hex")}">${wheel}</a>`;
			writeFiles(served, { [`simple/${name}/index.html`]: link });
		}
	},
	async go(project, served) {
		// The `cache/download` folder of a module cache has the layout of a module proxy.
		await shell("GOMODCACHE=$PWD/_modules GOFLAGS=-modcacherw go mod download all", project);
		cpSync(join(project, "_modules/cache/download"), served, { recursive: true });
	},
	async cargo(project, served) {
		const { packages } = JSON.parse(await shell("cargo metadata --format-version 1", project));
		// cargo unpacks `registry/cache/<index>/<name>.crate` into `registry/src/<index>/<name>/`.
		const unpacked = dirname(packages.find(({ name }) => name === "itoa").manifest_path);
		const crate = join(unpacked, "../../../cache", basename(dirname(unpacked)), "itoa-1.0.11.crate");
		cpSync(crate, join(served, "itoa-1.0.11.crate"));
		const entry = { name: "itoa", vers: "1.0.11", deps: [], features: {}, cksum: digest("sha256", crate, "hex") };
		writeFiles(served, {
			"config.json": { dl: "MIRROR_URL/{crate}-{version}.crate" },
			"it/oa/itoa": `${JSON.stringify(entry)}\n`,
		});
	},
	// A local Maven repository has the layout of a remote one.
	maven: (project, served) => shell(`mvn -B -q -Dmaven.repo.local='${served}' test`, project),
};

/** The folder that holds a toolchain's packages. Its name depends on what is downloaded, so it is never stale. */
async function downloadPackages({ registry, files }) {
	const key = createHash("sha256").update(`${DOWNLOADS[registry]}${JSON.stringify(files)}`);
	const folder = join(CACHE, `${registry}-${key.digest("hex").slice(0, 12)}`);
	if (existsSync(folder)) return folder;
	mkdirSync(CACHE, { recursive: true });
	const scratch = mkdtempSync(join(CACHE, "partial-"));
	try {
		writeFiles(join(scratch, "project"), files);
		mkdirSync(join(scratch, "served"));
		await DOWNLOADS[registry](join(scratch, "project"), join(scratch, "served"));
		// Another test may have downloaded the same packages meanwhile.
		if (!existsSync(folder)) renameSync(join(scratch, "served"), folder);
	} finally {
		rmSync(scratch, { recursive: true, force: true });
	}
	return folder;
}

/** Serves a toolchain's packages. `address` is for an agent's `network`, and `requests` lists the paths that were served. */
export async function startMirror(toolchain) {
	const folder = await downloadPackages(toolchain);
	const requests = [];
	const server = createServer((request, response) => {
		const { pathname } = new URL(request.url, url);
		const path = join(folder, pathname);
		const file = [path, join(path, "index.json"), join(path, "index.html")].find(
			(one) => existsSync(one) && statSync(one).isFile(),
		);
		if (!file) return response.writeHead(404).end();
		requests.push(pathname);
		const type = { json: "application/json", html: "text/html" }[file.split(".").at(-1)];
		// Real registries let clients cache their files, and pip and uv keep nothing that lacks these headers.
		response.writeHead(200, { "content-type": type ?? "application/octet-stream", "cache-control": "max-age=3600" });
		response.end(type ? readFileSync(file, "utf8").replaceAll("MIRROR_URL", url) : readFileSync(file));
	});
	await once(server.listen(0, "127.0.0.1"), "listening");
	const address = `localhost:${server.address().port}`;
	const url = `http://${address}`;
	return {
		...{ address, url, requests },
		close() {
			server.closeAllConnections();
			server.close();
		},
	};
}
