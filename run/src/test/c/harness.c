#include "harness.h"

extern const struct test_case *__start_cases[], *__stop_cases[];

int main(int count, char **names) {
    int run = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (const struct test_case **each = __start_cases; each < __stop_cases; each++) {
        bool is_wanted = count == 1;
        for (int i = 1; i < count; i++)
            is_wanted |= strcmp(names[i], (*each)->name) == 0;
        if (is_wanted) {
            (*each)->run();
            printf("ok %s\n", (*each)->name);
            run++;
        }
    }
    CHECK(run >= count - 1);
    return 0;
}

void exchange(void) {
    struct end a, b;
    open_pair(&a, &b, IBV_QPT_RC);
    strcpy(a.bytes, "hello");
    OK(post_receive(&b, 1, element(&b, 0, 64)));
    OK(post(&a, SEND, element(&a, 0, 6)));
    COMPLETES(a, IBV_WC_SUCCESS);
    EQUAL(COMPLETES(b, IBV_WC_SUCCESS).byte_len, 6);
    OK(strcmp(b.bytes, "hello"));
    close_pair(&a, &b);
}
