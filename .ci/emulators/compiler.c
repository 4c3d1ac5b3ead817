/*
 * Lets a test under Wine run COMPILER, a cross-compiler for Linux. CreateProcess could start it, but could neither wait
 * for it nor hear its messages.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

static FARPROC wine_function(const char *library, const char *name) {
    return GetProcAddress(GetModuleHandleA(library), name);
}

/* An absolute path as Linux names it. Any other argument stays as it is. */
static char *for_linux(char *argument) {
    char *(*unix_file_name)(const WCHAR *) = (void *)wine_function("kernel32", "wine_get_unix_file_name");
    WCHAR path[MAX_PATH];
    if (argument[0] == '\0' || argument[1] != ':') return argument;
    MultiByteToWideChar(CP_ACP, 0, argument, -1, path, MAX_PATH);
    return unix_file_name(path);
}

int main(int argc, char **argv) {
    char folder[MAX_PATH], messages[MAX_PATH];
    GetTempPathA(MAX_PATH, folder);
    GetTempFileNameA(folder, "cc", 0, messages);

    char *shell[] = {"/bin/sh", "-c", "exec " COMPILER " \"$@\" > \"$0\" 2>&1", for_linux(messages)};
    char **command = memcpy(calloc(4 + argc, sizeof *command), shell, sizeof shell);
    for (int i = 1; i < argc; i++) command[3 + i] = for_linux(argv[i]);
    LONG (*spawn)(char **command, int wait) = (void *)wine_function("ntdll", "__wine_unix_spawnvp");
    LONG status = spawn(command, TRUE);

    FILE *file = fopen(messages, "r");
    for (int c; (c = fgetc(file)) != EOF;) fputc(c, stderr);
    fclose(file);
    remove(messages);
    return status != 0;
}
