// Grows a registered buffer, so that peers go on writing to its old place.
#include "ends.h"

int main(int argc, char **argv) {
    struct end a = open_end(NULL);
    char *table = MADE(malloc(256));
    struct ibv_mr *mr = MADE(ibv_reg_mr(a.pd, table, 256, ALL_ACCESS));
    if (IS_CORRECTED)
        OK(ibv_dereg_mr(mr));
    free(MADE(realloc(table, 1 << 26)));
    close_end(&a);
}
