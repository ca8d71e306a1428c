// A stand-in for Git Bash, which crashes under Wine 8 when it starts a program. It hands pi's command to cmd.exe.
#include <stdlib.h>
#include <wchar.h>

int wmain(void) {
	const wchar_t *command = _wgetenv(L"PI_BASH_COMMAND");
	return command ? _wsystem(command) : 2;
}
