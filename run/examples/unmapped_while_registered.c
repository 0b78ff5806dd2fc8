// Unmaps memory and keeps its region, which a later mapping at that address does not renew.
#include "ends.h"
#include <sys/mman.h>

int main(int argc, char **argv) {
    struct end a = open_end(NULL);
    void *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct ibv_mr *mr = MADE(ibv_reg_mr(a.pd, pages, 8192, ALL_ACCESS));
    if (IS_CORRECTED)
        OK(ibv_dereg_mr(mr));
    OK(munmap(pages, 8192));
    close_end(&a);
}
