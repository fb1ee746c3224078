#include "network/proxy.h"

#include "unit.h"

static int read_from(const char *variables, struct proxies *proxies)
{
    *proxies = (struct proxies){0};
    return proxies_read(arena, (char *const *)text_split(arena, variables, '|').items, proxies,
                        err);
}

static const char *const urls[][2] = {
    {"HTTPS_PROXY=http://Proxy.test:3128/", "proxy.test 3128 "},
    {"HTTPS_PROXY=a:1|https_proxy=b:2", "b 2 "},
    {"https_proxy=|HTTPS_PROXY=[2001:db8::1]", "2001:db8::1 80 "},
    {"HTTPS_PROXY=http://ann:p%40ss@localhost:8",
     "127.0.0.1 8 Proxy-Authorization: Basic YW5uOnBAc3M=\r\n"},
};

LOOP_TEST(a_proxy_is_read_as_curl_reads_it, ARRAY_LENGTH(urls))
{
    struct proxies proxies;
    assert_ok(read_from(urls[_i][0], &proxies));
    const struct proxy *proxy = proxies_choose(&proxies, "a.test", 443);
    ck_assert_str_eq(text_format(arena, "%s %u %s", proxy->name, proxy->port, proxy->login),
                     urls[_i][1]);
    ck_assert_ptr_null(proxies_choose(&proxies, "a.test", 80));
}

static const char *const unusable[] = {"socks5://u:secret@a:1", "https://u:secret@a", "u:secret@",
                                       "u:secret@a:0", "u:secret@*.a"};

LOOP_TEST(another_kind_is_refused_without_its_password, ARRAY_LENGTH(unusable))
{
    struct proxies proxies;
    ck_assert_int_lt(read_from(text_format(arena, "http_proxy=%s", unusable[_i]), &proxies), 0);
    assert_message("http_proxy is not of the form");
    ck_assert_ptr_null(strstr(err->message, "secret"));
}

static const struct {
    const char *list, *host;
    bool direct;
} exemptions[] = {
    {"a.test", "a.test", true},
    {"x, .A.test", "b.a.test", true},
    {"a.test", "ba.test", false},
    {"*.a.test", "b.a.test", true},
    {"a.test:443", "a.test", true},
    {"a.test:80", "a.test", false},
    {"10.0.0.0/8", "10.1.2.3", true},
    {"10.0.0.0/8", "a.test", false},
    {"*", "a.test", true},
    {"", "proxy", true},
    {"??,localhost", "a.test", false},
};

LOOP_TEST(no_proxy_names_what_is_reached_directly, ARRAY_LENGTH(exemptions))
{
    struct proxies proxies;
    assert_ok(read_from(text_format(arena, "HTTPS_PROXY=proxy|NO_PROXY=%s", exemptions[_i].list),
                        &proxies));
    ck_assert_int_eq(!proxies_choose(&proxies, exemptions[_i].host, 443), exemptions[_i].direct);
}
