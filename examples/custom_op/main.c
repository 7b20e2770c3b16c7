#include <stdio.h>

#include "by_code.h"
#include "by_text.h"

int main(void) {
  enum { COUNT = 3 };
  const float x[COUNT] = {-100, 1, 4};
  float a[COUNT];
  float b[COUNT];
  pf_status status = by_text_run(&(by_text_dims){COUNT}, &(by_text_inputs){x}, &(by_text_outputs){a}, NULL);
  if (status == PF_OK)
    status = by_code_run(&(by_code_dims){COUNT}, &(by_code_inputs){x}, &(by_code_outputs){b}, NULL);
  if (status != PF_OK) {
    fprintf(stderr, "%s\n", pf_status_message(status));
    return 1;
  }
  for (int i = 0; i < COUNT; ++i) printf("%g -> %.4f %.4f\n", x[i], a[i], b[i]);
  return 0;
}
