import { testToolchain } from "./matrix.ts";

for (const name of ["maven", "go", "cargo"]) testToolchain(name);
