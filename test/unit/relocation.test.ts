import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { envChangesForWorktree, relocatePathsInText } from "../../src/workspace/worktree/relocation.ts";
import { hasSymlinks } from "../support/platform.ts";

const top = realpathSync.native(mkdtempSync(join(tmpdir(), "relocation-")));
for (const folder of ["my app/src", "my app/tools", "my app copy", "tree/src"])
	mkdirSync(join(top, folder), { recursive: true });
if (hasSymlinks) symlinkSync(join(top, "my app"), join(top, "alias"));
afterAll(() => rmSync(top, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());
const [app, tree] = [join(top, "my app"), join(top, "tree")];

test.for([
	["/app", "/tree"],
	["/usr/bin:/app/bin:/app", "/usr/bin:/tree/bin:/tree"],
	["-I/app/include -L/app --require=/app/x.js", "-I/tree/include -L/tree --require=/tree/x.js"],
	["sqlite:////app/db file:///app", "sqlite:////tree/db file:///tree"],
	["#!/app/.venv/bin/python\nMAPPING = {'a': '/app/a'}", "#!/tree/.venv/bin/python\nMAPPING = {'a': '/tree/a'}"],
	...["/apple", "/app-2/x", "/app.git", "/mnt/app", "./app", "http://app/x", "https://host/app"].map((x) => [x, x]),
])("the checkout /app in %j", ([text, expected]) => {
	expect(relocatePathsInText(text, [["/app", "/tree"]])).toBe(expected);
});

test.skipIf(!hasSymlinks)(
	"a checkout is found as a URL and through a symlink, and a sibling is not mistaken for it (skipped without symlinks)",
	() => {
		const text = [pathToFileURL(app).href, `${top}/alias/src`, `${app} copy/src`, `${app} -O2`];
		expect(text.map((one) => relocatePathsInText(one, [[app, tree]]))).toEqual([
			pathToFileURL(tree).href,
			`${tree}/src`,
			`${app} copy/src`,
			`${tree} -O2`,
		]);
	},
);

test("any variable follows, but not those of credentials and pi, and a shared build folder is dropped", () => {
	const variables = {
		ANY_NAME: `${app}/src`,
		CARGO_TARGET_DIR: "/shared/target",
		UV_PROJECT_ENVIRONMENT: `${app}/env`,
		GIT_INDEX_FILE: ".git/index",
		GOOGLE_APPLICATION_CREDENTIALS: `${app}/key.json`,
		PI_CODING_AGENT_DIR: join(app, "agent"),
		IN_AGENT_DIR: join(app, "agent", "bin"),
	};
	for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
	expect(envChangesForWorktree({ path: tree, originals: [app] }, variables)).toEqual({
		ANY_NAME: `${tree}/src`,
		CARGO_TARGET_DIR: null,
		UV_PROJECT_ENVIRONMENT: `${tree}/env`,
		GIT_INDEX_FILE: null,
	});
});

test("a checkout that is the home directory keeps its installed tools on PATH", () => {
	for (const name of ["HOME", "USERPROFILE"]) vi.stubEnv(name, app);
	const { PATH } = envChangesForWorktree(
		{ path: tree, originals: [app] },
		{ PATH: `${app}/tools${delimiter}${app}/src` },
	);
	expect(PATH).toBe(`${app}/tools${delimiter}${tree}/src`);
});
