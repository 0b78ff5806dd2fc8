// Posts a receive that reaches past the end of its buffer.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    uint32_t header = 40;
    OK(post_receive(&b, 1, element(&b, header, IS_CORRECTED ? BYTES - header : BYTES)));
    OK(post(&a, SEND, element(&a, 0, 8)));
    COMPLETES(b, IBV_WC_SUCCESS);
    COMPLETES(a, IBV_WC_SUCCESS);
    close_pair(&a, &b);
}
