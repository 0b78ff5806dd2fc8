// Sends four numbers from one buffer. It works until a packet is lost.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    for (int i = 0; i < 4; i++)
        OK(post_receive(&b, i, element(&b, i, 1)));
    for (int i = 0; i < 4; i++) {
        int offset = IS_CORRECTED ? i : 0;
        a.bytes[offset] = '1' + i;
        OK(post(&a, SEND, element(&a, offset, 1)));
    }
    for (int i = 0; i < 4; i++) {
        COMPLETES(a, IBV_WC_SUCCESS);
        COMPLETES(b, IBV_WC_SUCCESS);
    }
    printf("received %s\n", b.bytes);
    close_pair(&a, &b);
}
