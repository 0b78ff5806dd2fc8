// Clears a buffer after posting it, which could wipe a message out.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    memset(b.bytes, IS_CORRECTED ? 0 : '?', 64);
    OK(post_receive(&b, 1, element(&b, 0, 64)));
    if (!IS_CORRECTED)
        memset(b.bytes, 0, 64);
    OK(post(&a, SEND, element(&a, 0, 8)));
    COMPLETES(b, IBV_WC_SUCCESS);
    COMPLETES(a, IBV_WC_SUCCESS);
    close_pair(&a, &b);
}
