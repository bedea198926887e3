/* glibc's posix_spawn learns of a failed execve through memory that it shares with its child, and
   QEMU gives that child a copy. So this library, loaded first, looks for the program beforehand. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

/* Once any child is to change its folder, a relative name proves nothing. */
static _Atomic int may_move;

EXPORTED int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *actions, const char *dir);
EXPORTED int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t *actions, int dir);

int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *actions, const char *dir) {
    may_move = 1;
    return NEXT(posix_spawn_file_actions_addchdir_np)(actions, dir);
}

int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t *actions, int dir) {
    may_move = 1;
    return NEXT(posix_spawn_file_actions_addfchdir_np)(actions, dir);
}

/* The error that execve is sure to give, or 0. */
static int obstacle(const char *path) {
    /* The child may have other descriptors. */
    int differs = *path == '/' ? !strncmp(path, "/proc/", 6) || !strncmp(path, "/dev/", 5) : may_move;
    return differs || access(path, X_OK) == 0 ? 0 : errno;
}

static int obstacle_on_path(const char *name) {
    const char *dirs = getenv("PATH");
    int error = ENOENT;
    for (dirs = dirs ? dirs : "/bin:/usr/bin";; dirs++) {
        char path[PATH_MAX];
        int length = strcspn(dirs, ":");
        snprintf(path, sizeof path, "%.*s%s%s", length, dirs, length ? "/" : "", name);
        int found = obstacle(path);
        if (found == 0) return 0;
        if (found == EACCES) error = found;
        dirs += length;
        if (!*dirs) return error;
    }
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *options, char *const argv[], char *const envp[]) {
    int error = obstacle(path);
    return error ? error : NEXT(posix_spawn)(pid, path, actions, options, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *options, char *const argv[], char *const envp[]) {
    int error = strchr(name, '/') ? obstacle(name) : obstacle_on_path(name);
    return error ? error : NEXT(posix_spawnp)(pid, name, actions, options, argv, envp);
}
