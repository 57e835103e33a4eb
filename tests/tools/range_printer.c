/* Stands in for Nsight: NVTX loads it through NVTX_INJECTION64_PATH, and it prints each push and pop. */
#include <stddef.h>
#include <stdio.h>

/* The numbers of NVTX's injection interface. */
enum { CALLBACKS_TABLE = 1, CORE_MODULE = 1, PUSH_SLOT = 9, POP_SLOT = 11 };

typedef void (*Function)(void);

struct Callbacks {
    size_t size;
    int (*slots_of)(int module, Function ***slots, unsigned *count);
};

static int push(const char *name) {
    return fprintf(stderr, "push %s\n", name);
}

static int pop(void) {
    return fprintf(stderr, "pop\n");
}

int InitializeInjectionNvtx2(const void *(*table)(unsigned)) {
    Function **slots = NULL;
    unsigned count = 0;
    const struct Callbacks *callbacks = table(CALLBACKS_TABLE);
    if (!callbacks->slots_of(CORE_MODULE, &slots, &count) || count < POP_SLOT) {
        return 0;
    }
    *slots[PUSH_SLOT] = (Function)push;
    *slots[POP_SLOT] = (Function)pop;
    return 1;
}
