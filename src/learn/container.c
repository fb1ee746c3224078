#include "learn/container.h"

#include "format/log.h"
#include "learn/explain.h"
#include "network/client.h"

enum {
    TRACER_ATTACHED = 1,
};

static int read_annotation(struct container_watch *watch, struct error *err)
{
    const struct json *value =
        json_get(json_get(watch->bundle->config, "annotations"), EXPLAIN_ANNOTATION);
    if (!value)
        return 0;
    if (!watch->plan->pod.is_under_cri)
        return error_set(err,
                         "annotations." EXPLAIN_ANNOTATION ": is only for Kubernetes, as here an "
                         "image could set it; give the runtime the flag --explain");
    if (!text_matches_any(value->text ?: "", "true false"))
        return error_set(err, "annotations." EXPLAIN_ANNOTATION ": must be \"true\" or \"false\"");
    watch->explains |= text_equal(value->text ?: "", "true");
    return 0;
}

static int prepare_learning(struct container_watch *watch, struct runtime *runtime,
                            struct error *err)
{
    struct learn_target *target = &watch->target;
    if (*target->name != '/')
        return error_set(err,
                         "--learn: an engine starts us in another folder; write the whole path");
    if (watch->plan->has_profile)
        return error_set(err,
                         "--learn: this container has a profile, which would keep it from what "
                         "it needs; run it without, or use --explain");
    target->merges = access(target->name, F_OK) == 0;
    if (policy_begin(&watch->plan->context, runtime, ACCOUNT_FOR_ENGINE, err) < 0)
        return -1;
    return learn_target_prepare(&watch->plan->context, target, err);
}

int container_watch_prepare(struct container_watch *watch, struct runtime *runtime,
                            struct engine_plan *plan, const struct bundle *bundle, const char *id,
                            struct error *err)
{
    watch->plan = plan;
    watch->bundle = bundle;
    if (read_annotation(watch, err) < 0)
        return -1;
    watch->explains &= plan->has_profile;
    if (watch->explains && plan->translated.is_traced)
        return error_set(err, EXPLAIN_WHILE_TRACED);
    if (plan->pod.is_pause)
        watch->target.name = NULL;
    /* A pod's gateway outlasts the container, and so has no record yet when that ends. */
    if (watch->explains && !plan->pod.is_in_pod)
        watch->network_record = network_ask_for_record(runtime, plan->translated.config, id);
    return watch->target.name ? prepare_learning(watch, runtime, err) : 0;
}

/* Of two profiles, neither is the one that lacks a grant. */
static struct explainer explainer_of(const struct container_watch *watch,
                                     const struct container_view *view)
{
    static const struct profile none;
    const struct engine_plan *plan = watch->plan;
    const profile_list profiles = request_profiles(plan->context.runtime->arena, &plan->request);
    return (struct explainer){.context = &plan->context,
                              .policy = profiles.count == 1 ? *profiles.items : &none,
                              .plan = &plan->translated,
                              .view = view};
}

static int explain(const struct container_watch *watch, const struct container_view *view,
                   struct tracer *tracer, struct error *err)
{
    const struct explainer explainer = explainer_of(watch, view);
    explainer_follow_container(&explainer, tracer);
    if (container_view_switch(view->hosts_root, err) < 0)
        return -1;
    const struct network_record record = network_finish(tracer->arena, watch->network_record);
    if (record.blocked)
        network_tell_blocked(&record, true);
    return 0;
}

static int learn(struct container_watch *watch, const struct container_view *view,
                 struct tracer *tracer, struct error *err)
{
    const struct policy_context *context = &watch->plan->context;
    struct observation *seen = learn_follow_container(
        view, config_has_own_network(tracer->arena, watch->bundle->config), tracer);
    if (container_view_switch(view->hosts_root, err) < 0)
        return -1;
    /* Another container may have made it meanwhile. */
    watch->target.merges = access(watch->target.name, F_OK) == 0;
    if (learn_target_save(context, &watch->target, seen, 0, err) < 0)
        return -1;
    if (!watch->target.merges)
        log_note("wrote %s", watch->target.name);
    return 0;
}

/* What it prints goes to the container's standard error, which the engine shows or logs. */
_Noreturn static void trace(struct container_watch *watch, pid_t pid, int channel)
{
    struct arena *arena = watch->plan->context.runtime->arena;
    struct tracer tracer = {.arena = arena, .holds_end_of = pid};
    struct container_view view;
    struct error err = {0};
    log_to_standard_error();
    if (container_view_enter(arena, watch->bundle, pid, &view, &err) < 0 ||
        (pid && tracer_attach(&tracer, pid, &err) < 0))
        channel_exit(channel, &err);
    if (pid)
        message_send(channel, TRACER_ATTACHED, NO_PAYLOAD, -1);
    if ((watch->target.name ? learn(watch, &view, &tracer, &err)
                            : explain(watch, &view, &tracer, &err)) < 0)
        log_error(&err);
    _exit(0);
}

static pid_t fork_tracer(struct container_watch *watch, pid_t pid, struct child *child,
                         struct error *err)
{
    const struct detachment detachment = {"sandlock-trace", (const int[]){STDERR_FILENO}, 1, false};
    pid_t forked = child_fork(child, "the tracer", &detachment, err);
    if (forked == 0)
        trace(watch, pid, child->channel);
    return forked;
}

int container_watch_start(struct container_watch *watch, pid_t pid, struct error *err)
{
    struct child child;
    if (!watch->explains && !watch->target.name)
        return 0;
    if (fork_tracer(watch, pid, &child, err) < 0)
        return -1;
    AUTO_CLOSE int channel = child.channel;
    return message_expect(channel, TRACER_ATTACHED, "the tracer ended", err) < 0
               ? error_context(err, watch->explains ? "--explain" : "--learn")
               : 0;
}

void container_watch_explain_failure(struct container_watch *watch, const struct error *failure)
{
    struct child child;
    struct error unexplained;
    if (watch->explains &&
        (failure->kind == ERROR_NOT_FOUND || failure->kind == ERROR_NOT_EXECUTABLE) &&
        fork_tracer(watch, 0, &child, &unexplained) > 0)
        child_finish(&child);
}
