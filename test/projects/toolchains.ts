// A small project for each toolchain, with one real dependency and a test.
//
//   programs      what must be installed
//   files         the project as its author wrote it; the tool itself makes the lock file and the environment
//   settings      the files in a home directory that point the tool at a mirror
//   install       what the user ran once, in the checkout
//   fetch         gets the dependency into a copy that has no ignored files
//   reinstall     removes and installs it again, if `fetch` does not show that
//   check         runs the tests
//   source        the file that `breaking` and `good`, two shell commands, edit
//   environment   the project's ignored folders that hold installed packages
//   caches        the folders in the home directory that hold downloaded packages
//   dependency    a part of the URL from which the dependency is downloaded

/** Each project's source has one `"Hello, "`, which its test depends on, and one `"unused"`, which it does not. */
const changes = (source) => ({
	source,
	breaking: `sed -i 's/"Hello, "/"Goodbye, "/' ${source}`,
	// Python reuses a compiled file if the source has the same size and second, so each version has a size of its own.
	good: `sed -i 's/"unused"/"much better"/' ${source}`,
});

const javascript = {
	registry: "npm",
	files: {
		".gitignore": "node_modules/\n",
		"package.json": {
			name: "greeter",
			version: "1.0.0",
			scripts: { test: "node --test" },
			dependencies: { "is-number": "7.0.0" },
		},
		"greet.js": `const isNumber = require("is-number");
exports.label = "unused";
exports.greet = (name) => "Hello, " + (isNumber(name) ? "number" : name);
`,
		"greet.test.js": `require("node:assert").equal(require("./greet.js").greet("7"), "Hello, number");\n`,
	},
	settings: (url) => ({ ".npmrc": `registry=${url}/\naudit=false\nfund=false\nupdate-notifier=false\n` }),
	environment: ["node_modules"],
	dependency: "is-number-7.0.0.tgz",
	...changes("greet.js"),
};

const python = {
	registry: "python",
	files: {
		".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n",
		"pyproject.toml": `[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "greeter"
version = "1.0.0"
requires-python = ">=3.11"
dependencies = ["six==1.16.0", "pytest"]
`,
		"src/greeter/__init__.py": `import six

LABEL = "unused"


def greet(name):
    return "Hello, " + six.ensure_str(name)
`,
		"tests/test_greet.py": `from greeter import greet


def test_greet():
    assert greet(b"you") == "Hello, you"
`,
	},
	environment: [".venv"],
	dependency: "six-1.16.0",
	...changes("src/greeter/__init__.py"),
};

const mavenPlugin = (name, version) =>
	`<plugin><artifactId>maven-${name}-plugin</artifactId><version>${version}</version></plugin>`;

export const TOOLCHAINS = {
	npm: {
		...javascript,
		programs: ["npm"],
		install: "npm install",
		fetch: "npm ci",
		check: "npm test",
		caches: [".npm/_cacache"],
	},
	pnpm: {
		...javascript,
		programs: ["pnpm"],
		install: "pnpm install",
		fetch: "pnpm install --frozen-lockfile",
		check: "pnpm test",
		caches: [".local/share/pnpm/store", ".cache/pnpm"],
	},
	pip: {
		...python,
		programs: ["python3"],
		// pip caches nothing from a plain HTTP server unless it is a `trusted-host`.
		settings: (url) => ({
			".config/pip/pip.conf": `[global]\nindex-url = ${url}/simple\ntrusted-host = localhost\ndisable-pip-version-check = true\n`,
		}),
		install: "python3 -m venv .venv && .venv/bin/pip install --no-compile -e .",
		fetch: "python3 -m venv .venv && .venv/bin/pip install --no-compile -e .",
		reinstall: ".venv/bin/pip uninstall -y six greeter && .venv/bin/pip install --no-compile -e .",
		check: ".venv/bin/pytest -q",
		caches: [".cache/pip"],
	},
	uv: {
		...python,
		programs: ["uv", "python3"],
		settings: (url) => ({
			".config/uv/uv.toml": `python-downloads = "never"\n\n[[index]]\nurl = "${url}/simple"\ndefault = true\n`,
		}),
		install: "uv sync",
		fetch: "uv sync --frozen",
		check: "uv run pytest -q",
		caches: [".cache/uv"],
	},
	go: {
		registry: "go",
		programs: ["go"],
		files: {
			"go.mod": "module greeter\n\ngo 1.19\n\nrequire github.com/iancoleman/strcase v0.3.0\n",
			"greet.go": `package greeter

import "github.com/iancoleman/strcase"

const Label = "unused"

func Greet(name string) string { return "Hello, " + strcase.ToCamel(name) }
`,
			"greet_test.go": `package greeter

import "testing"

func TestGreet(t *testing.T) {
	if got := Greet("you_all"); got != "Hello, YouAll" {
		t.Fatal(got)
	}
}
`,
		},
		// Go sends no request for `localhost` or a loopback address through a proxy, and a sandbox has no other way out.
		// It compares the name by case, so `LOCALHOST` is treated as a real mirror's name would be.
		settings: (url) => ({
			".config/go/env": `GOPROXY=${url.replace("localhost", "LOCALHOST")}\nGOSUMDB=off\nGOTOOLCHAIN=local\n`,
			".config/go/telemetry/mode": "off",
		}),
		install: "go mod tidy",
		fetch: "go mod download",
		check: "go test -vet=off ./...",
		environment: [],
		caches: ["go/pkg/mod"],
		dependency: "strcase/@v/v0.3.0.zip",
		...changes("greet.go"),
	},
	cargo: {
		registry: "cargo",
		programs: ["cargo"],
		files: {
			".gitignore": "/target\n",
			"Cargo.toml": `[package]
name = "greeter"
version = "1.0.0"
edition = "2021"

[lib]
doctest = false

[dependencies]
itoa = "=1.0.11"
`,
			"src/lib.rs": `pub const LABEL: &str = "unused";

pub fn greet(number: u8) -> String {
    "Hello, ".to_owned() + itoa::Buffer::new().format(number)
}

#[test]
fn greets() {
    assert_eq!(greet(7), "Hello, 7");
}
`,
		},
		settings: (url) => ({
			".cargo/config.toml": `[source.crates-io]\nreplace-with = "mirror"\n\n[source.mirror]\nregistry = "sparse+${url}/"\n`,
		}),
		install: "cargo fetch",
		fetch: "cargo fetch",
		check: "cargo test -q",
		environment: ["target"],
		caches: [".cargo/registry"],
		dependency: "itoa-1.0.11.crate",
		...changes("src/lib.rs"),
	},
	maven: {
		registry: "maven",
		programs: ["mvn", "javac"],
		files: {
			".gitignore": "target/\n",
			"pom.xml": `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>greeter</artifactId>
  <version>1.0.0</version>
  <properties>
    <maven.compiler.release>11</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency>
  </dependencies>
  <build>
    <plugins>
      ${mavenPlugin("resources", "3.3.1")}
      ${mavenPlugin("compiler", "3.13.0")}
      ${mavenPlugin("surefire", "3.2.5")}
    </plugins>
  </build>
</project>
`,
			"src/main/java/Greeter.java": `public class Greeter {
  static final String LABEL = "unused";

  static String greet(String name) {
    return "Hello, " + name;
  }
}
`,
			"src/test/java/GreeterTest.java": `public class GreeterTest {
  @org.junit.Test
  public void greets() throws Exception {
    java.io.File.createTempFile("greeter", null).delete();
    org.junit.Assert.assertEquals("Hello, you", Greeter.greet("you"));
  }
}
`,
		},
		// Java takes its home directory from the password file, so without `user.home` Maven would use the real `~/.m2`.
		settings: (url) => ({
			".mavenrc": 'MAVEN_OPTS="-Duser.home=$HOME -XX:TieredStopAtLevel=1 -XX:+UseSerialGC $MAVEN_OPTS"\n',
			".m2/settings.xml": `<settings><mirrors><mirror><id>mirror</id><mirrorOf>*</mirrorOf><url>${url}</url></mirror></mirrors></settings>\n`,
		}),
		install: "mvn -B -q test-compile",
		fetch: "mvn -B -q test-compile",
		check: "mvn -B -q test",
		environment: ["target"],
		caches: [".m2/repository"],
		dependency: "junit-4.13.2.jar",
		...changes("src/main/java/Greeter.java"),
	},
};
