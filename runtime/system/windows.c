/* Windows. It imports only kernel32, and those functions of the C library that Microsoft's and MinGW's share.
 */
#include "system.h"

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <malloc.h>
#include <stdlib.h>
#include <windows.h>

PF_V2_DEFINE pf_v2_setting pf_v2_read_setting(const char* name) {
  pf_v2_setting setting = {""};
  const bool is_too_long =
      GetEnvironmentVariableA(name, setting.text, sizeof setting.text) >= sizeof setting.text;
  return is_too_long ? (pf_v2_setting){"?"} : setting;
}

PF_V2_DEFINE int64_t pf_v2_now(void) {
  LARGE_INTEGER ticks, rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  const int64_t second = 1000000000;
  return ticks.QuadPart / rate.QuadPart * second + ticks.QuadPart % rate.QuadPart * second / rate.QuadPart;
}

PF_V2_DEFINE void* pf_v2_allocate_aligned(size_t alignment, size_t bytes) {
  return _aligned_malloc(bytes, alignment);
}
PF_V2_DEFINE void pf_v2_free_aligned(void* block) { _aligned_free(block); }

static const char* last_fault(void) {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: return "No such file or directory";
    case ERROR_ACCESS_DENIED: return "Access is denied";
    case ERROR_SHARING_VIOLATION: return "another program is writing it";
    case ERROR_NO_UNICODE_TRANSLATION: return "the path is not in UTF-8";
    default: return "it cannot be mapped";
  }
}

static const char* map_open_file(HANDLE file, pf_v2_mapping* mapping) {
  LARGE_INTEGER size;
  if (!GetFileSizeEx(file, &size)) return last_fault();
  *mapping = (pf_v2_mapping){NULL, (size_t)size.QuadPart};
  if (mapping->bytes == 0) return NULL;
  HANDLE section = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
  if (!section) return last_fault();
  mapping->start = MapViewOfFile(section, FILE_MAP_READ, 0, 0, 0);
  const char* fault = mapping->start ? NULL : last_fault();
  CloseHandle(section);
  return fault;
}

PF_V2_DEFINE const char* pf_v2_map_file(const char* path, pf_v2_mapping* mapping) {
  const int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
  if (length == 0) return last_fault();
  wchar_t* wide = malloc(length * sizeof *wide);
  if (!wide) return "out of memory";
  MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length);
  HANDLE file =
      CreateFileW(wide, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL, OPEN_EXISTING, 0, NULL);
  const char* fault = file == INVALID_HANDLE_VALUE ? last_fault() : map_open_file(file, mapping);
  if (file != INVALID_HANDLE_VALUE) CloseHandle(file);
  free(wide);
  return fault;
}

PF_V2_DEFINE void pf_v2_unmap_file(pf_v2_mapping mapping) {
  if (mapping.start) UnmapViewOfFile(mapping.start);
}

/* Those of the process's own group. The mask is empty for a process that has threads in several. */
PF_V2_DEFINE int pf_v2_count_processors(void) {
  DWORD_PTR own = 0, all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  int count = 0;
  for (; own != 0; own &= own - 1) ++count;
  if (count > 0) return count;
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return (int)system.dwNumberOfProcessors;
}

/* A DLL unloads under a lock that an ending thread needs too, so it cannot wait for its threads. Once there
   are any, their code therefore stays loaded. */
PF_V2_DEFINE bool pf_v2_prepare_threads(void (*forget)(void)) {
  static const wchar_t within_module;
  HMODULE module = NULL;
  (void)forget;
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                            &within_module, &module);
}

static DWORD WINAPI thread_main(void* argument) {
  const pf_v2_thread* self = argument;
  self->run(self->argument);
  return 0;
}

PF_V2_DEFINE bool pf_v2_start_thread(pf_v2_thread* thread) {
  HANDLE alarm = CreateSemaphoreW(NULL, 0, MAXLONG, NULL);
  if (!alarm) return false;
  thread->alarm[0] = (uintptr_t)alarm;
  HANDLE handle = CreateThread(NULL, 0, thread_main, thread, 0, NULL);
  CloseHandle(handle ? handle : alarm);
  return handle != NULL;
}

PF_V2_DEFINE bool pf_v2_join_thread(pf_v2_thread* thread) { return (void)thread, false; }
PF_V2_DEFINE void pf_v2_sleep(pf_v2_thread* self) { WaitForSingleObject((HANDLE)self->alarm[0], INFINITE); }
PF_V2_DEFINE void pf_v2_wake(pf_v2_thread* other) { ReleaseSemaphore((HANDLE)other->alarm[0], 1, NULL); }
PF_V2_DEFINE void pf_v2_yield(void) { SwitchToThread(); }

#endif
