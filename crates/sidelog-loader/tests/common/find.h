/* FIND sets `variable` to the function `name` of `library`. */
#ifdef _WIN32
#include <windows.h>
#define FIND(variable, library, name) (*(FARPROC *)&variable = GetProcAddress(LoadLibraryA(library), name))
#else
#include <dlfcn.h>
#define FIND(variable, library, name) (*(void **)&variable = dlsym(dlopen(library, RTLD_NOW), name))
#endif
