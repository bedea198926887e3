/* A program of the target that says how it was started, or starts another in one of several ways. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

const char *word(void);

int main(int count, char **words) {
    const char *verb = count > 1 ? words[1] : "";
    char own[PATH_MAX] = "";
    if (!strcmp(verb, "word")) return puts(word()) < 0;
    if (!strcmp(verb, "self")) return readlink("/proc/self/exe", own, sizeof own - 1) < 0 || puts(own) < 0;
    if (!strcmp(verb, "exec")) execv(words[2], words + 3);
    else if (!strcmp(verb, "exec-at"))
        syscall(SYS_execveat, open(words[2], O_RDONLY), "", words + 3, environ, AT_EMPTY_PATH);
    else {
        for (int i = 0; i < count; i++) printf("<%s>", words[i]);
        return puts("") < 0;
    }
    return puts(errno == ENOENT ? "ENOENT" : errno == EACCES ? "EACCES" : strerror(errno)) < 0;
}
