"""The releases of Airflow that deferlab simulates, and every way in which they behave differently.

No other code asks which release is running: it asks one of these fields. To add a release, add a row to
`RELEASES` and record it (docs/contributing.md).
"""

from dataclasses import dataclass

from deferlab.messages import DeferlabError, Message


@dataclass(frozen=True, kw_only=True)
class Release:
    """How one release behaves. No field has a default, so a new release has to answer each."""

    name: str  # as in ``airflow="3.4"``
    full_name: str  # the patch release that was recorded

    # DAG files
    accepts_old_spellings: bool  # schedule_interval, execution_date, airflow.operators.* and the like
    has_standard_provider: bool  # or else it has older stock operators of its own
    has_all_done_min_one_success: bool
    params_must_be_json: bool

    # Sensors
    bad_sensor_argument_is_value_error: bool  # or else AirflowException
    retry_restarts_reschedule_clock: bool  # each try gets the whole `timeout`
    reschedule_clock_starts_after_first_poke: bool  # or else with the first process
    any_task_keeps_reschedule_date: bool  # or else only a sensor in reschedule mode does
    never_fail_covers_resume: bool
    time_delta_deferral_has_timeout: bool

    # Waiting for another DAG, and starting one
    external_deferral_keeps_options: bool  # timeout, failed_states and skipped_states
    workflow_trigger_waits_with_failed_states: bool  # or else it fires at its first check
    checks_external_existence: bool  # whether check_existence has any effect
    poll_interval_is_poke_interval: bool  # of ExternalTaskSensor
    missing_external_group_is_error: bool  # or else the sensor goes on waiting
    external_sensor_pushes_run_ids: bool  # as the XCom external_run_ids
    no_external_dates_match_every_run: bool  # or else none
    existing_run_is_retried: bool  # when TriggerDagRunOperator meets one
    triggering_ends_execution: bool  # the worker, not TriggerDagRunOperator.execute, starts the run
    reset_finds_run_by_date: bool  # reset_dag_run; or else by the run's id alone

    # Deferring
    has_deferral_timeout_error: bool  # TaskDeferralTimeout
    execution_timeout_spans_deferral: bool
    defer_timeout_may_be_number: bool  # of seconds, as well as a timedelta
    unserializable_argument_is_error: bool  # of a trigger or a resume method; or else it becomes text
    trigger_payload_is_json: bool
    has_trigger_on_kill: bool
    triggerer_survives_constructor_error: bool  # of a trigger, other than TypeError
    blocked_triggerer_stops_heartbeat: bool  # so that another may take over its triggers
    triggerer_renders_templates: bool  # of a task that starts from its trigger
    start_trigger_function_is_error: bool  # among its trigger_kwargs, as the file is parsed
    stock_sensors_share_start_trigger_args: bool  # all of one class get those of the last in the file
    failed_event_is_retried: bool  # TaskFailedEvent
    has_awaiting_input: bool

    # Executions
    try_number_rises_on_failure: bool  # and on clearing; or else when the next try is scheduled
    execute_may_yield: bool  # as the function of a PythonOperator always may
    exit_zero_is_success: bool
    nested_operator_is_runtime_error: bool  # with allow_nested_operators=False; or else AirflowException
    execute_of_mixin_needs_kwargs: bool  # if it comes from a class that is no operator
    sigterm_raises: bool  # AirflowTaskTerminated, in the task's code
    cleared_running_task_fails_its_try: bool  # so it waits out retry_delay, and gets no new retries
    terminated_task_is_retried: bool  # one that raises AirflowTaskTerminated itself
    has_supervisor: bool  # it stops slow callbacks, and code that outlives its execution_timeout
    hooks_run_beside_methods: bool  # the pre_execute and post_execute arguments
    hooks_have_current_context: bool  # get_current_context() in pre_execute and the like
    post_execute_comes_before_xcom: bool  # and is not given the result
    map_index_is_rendered_before_xcom: bool  # so an error in map_index_template loses the result
    skip_calls_success_callback: bool
    success_comes_before_callbacks: bool  # the other states always come after theirs
    skipping_ends_execution: bool  # when a branch skips other tasks
    skipping_spares_some_states: bool  # running, success and failed

    # What a task can see and store
    tasks_use_database: bool  # `ti` and `dag_run` are database models; or else they ask an API server
    context_has_execution_date: bool  # with prev_ds, next_ds and their kin
    context_has_reschedule_count: bool
    dag_callback_gets_deciding_task: bool  # or else the DAG's last task
    no_context_is_runtime_error: bool  # from get_current_context(); or else AirflowException
    previous_dates_are_lazy: bool  # prev_end_date_success and its kin are never None itself
    callback_context_always_has_exception: bool  # None if there was none
    has_state_stores: bool  # task_state_store and asset_state_store
    xcom_pull_defaults_to_own_task: bool
    xcom_is_strict_json: bool
    database_sorts_json_keys: bool  # of XComs and resume arguments
    bad_multiple_outputs_is_type_error: bool  # or else AirflowException
    variable_must_be_text: bool
    masks_short_secrets: bool  # of under five characters
    has_newer_sensitive_names: bool  # such as "webhook_url", and "apiKey" in camel case

    # Mapped tasks
    mapped_task_takes_class_defaults: bool  # for `retries` and the like, from the signature of __init__
    trigger_start_can_be_mapped: bool  # start_from_trigger and trigger_kwargs, as arguments of `expand`
    one_rules_keep_to_index_in_group: bool  # or else one_success and its kin look at every index
    unexpanded_join_waits_in_group: bool  # none_failed_min_one_success; or else it is skipped too early
    branch_skips_only_its_own_index: bool  # so a plain branch misses instances that exist already
    skip_reaches_through_mapped_group: bool  # a short circuit in one; or else only the next tasks
    callbacks_need_unmapped_task: bool  # so none runs if an instance's operator cannot be built
    mapped_decorator_can_skip: bool  # @task.branch and @task.short_circuit, when they are expanded
    external_sensor_counts_instances: bool  # so it waits for exactly one instance of a mapped task

    # Assets
    assets_are_datasets: bool  # known by their URI alone, under other keys of the context, with no watchers
    asset_queue_keeps_each_event: bool  # or else only which assets have had one, and one run takes them all
    alias_schedule_follows_its_assets: bool  # even in events that are not sent through the alias
    inlets_need_worker: bool  # for an EmptyOperator, as outlets always do

    # Scheduling
    max_active_tasks_is_per_run: bool  # or else per DAG
    scheduler_sees_only_head_of_run: bool  # a run's first max_active_tasks scheduled tasks
    task_limits_count_deferred: bool  # max_active_tis_per_dag and max_active_tis_per_dagrun
    teardown_waits_for_its_whole_scope: bool  # or else only for the tasks directly upstream
    parallelism_may_be_zero: bool  # for no limit
    delta_schedules_always_have_intervals: bool  # whatever create_cron_data_intervals says
    catchup_by_default: bool
    first_depends_on_past_is_ignored: bool  # the default of ignore_first_depends_on_past
    schedule_needs_start_date: bool  # even without catchup
    schedules_have_intervals: bool  # a run is dated at the tick before its own
    old_schedule_arithmetic: bool  # where clocks change, and for months
    runs_are_known_by_logical_date: bool  # each has one, which gives its id and its data interval


RELEASES = (
    Release(
        name="3.4",
        full_name="3.4.1",
        accepts_old_spellings=False,
        has_standard_provider=True,
        has_all_done_min_one_success=True,
        params_must_be_json=True,
        bad_sensor_argument_is_value_error=True,
        retry_restarts_reschedule_clock=True,
        reschedule_clock_starts_after_first_poke=True,
        any_task_keeps_reschedule_date=True,
        never_fail_covers_resume=True,
        time_delta_deferral_has_timeout=True,
        external_deferral_keeps_options=True,
        workflow_trigger_waits_with_failed_states=True,
        checks_external_existence=False,
        poll_interval_is_poke_interval=True,
        missing_external_group_is_error=True,
        external_sensor_pushes_run_ids=True,
        no_external_dates_match_every_run=True,
        existing_run_is_retried=False,
        triggering_ends_execution=True,
        reset_finds_run_by_date=False,
        has_deferral_timeout_error=True,
        execution_timeout_spans_deferral=False,
        defer_timeout_may_be_number=True,
        unserializable_argument_is_error=True,
        trigger_payload_is_json=True,
        has_trigger_on_kill=True,
        triggerer_survives_constructor_error=True,
        blocked_triggerer_stops_heartbeat=True,
        triggerer_renders_templates=True,
        start_trigger_function_is_error=True,
        stock_sensors_share_start_trigger_args=False,
        failed_event_is_retried=True,
        has_awaiting_input=True,
        try_number_rises_on_failure=True,
        execute_may_yield=False,
        exit_zero_is_success=False,
        nested_operator_is_runtime_error=True,
        execute_of_mixin_needs_kwargs=False,
        sigterm_raises=False,
        cleared_running_task_fails_its_try=False,
        terminated_task_is_retried=False,
        has_supervisor=True,
        hooks_run_beside_methods=True,
        hooks_have_current_context=True,
        post_execute_comes_before_xcom=True,
        map_index_is_rendered_before_xcom=True,
        skip_calls_success_callback=False,
        success_comes_before_callbacks=True,
        skipping_ends_execution=True,
        skipping_spares_some_states=True,
        tasks_use_database=False,
        context_has_execution_date=False,
        context_has_reschedule_count=True,
        dag_callback_gets_deciding_task=True,
        no_context_is_runtime_error=True,
        previous_dates_are_lazy=True,
        callback_context_always_has_exception=True,
        has_state_stores=True,
        xcom_pull_defaults_to_own_task=True,
        xcom_is_strict_json=True,
        database_sorts_json_keys=True,
        bad_multiple_outputs_is_type_error=True,
        variable_must_be_text=True,
        masks_short_secrets=False,
        has_newer_sensitive_names=True,
        mapped_task_takes_class_defaults=True,
        trigger_start_can_be_mapped=False,
        one_rules_keep_to_index_in_group=True,
        unexpanded_join_waits_in_group=True,
        branch_skips_only_its_own_index=False,
        skip_reaches_through_mapped_group=True,
        callbacks_need_unmapped_task=False,
        mapped_decorator_can_skip=False,
        external_sensor_counts_instances=False,
        assets_are_datasets=False,
        asset_queue_keeps_each_event=True,
        alias_schedule_follows_its_assets=False,
        inlets_need_worker=True,
        max_active_tasks_is_per_run=True,
        scheduler_sees_only_head_of_run=True,
        task_limits_count_deferred=True,
        teardown_waits_for_its_whole_scope=True,
        parallelism_may_be_zero=False,
        delta_schedules_always_have_intervals=False,
        catchup_by_default=False,
        first_depends_on_past_is_ignored=False,
        schedule_needs_start_date=False,
        schedules_have_intervals=False,
        old_schedule_arithmetic=False,
        runs_are_known_by_logical_date=False,
    ),
    Release(
        name="2.11",
        full_name="2.11.2",
        accepts_old_spellings=True,
        has_standard_provider=False,
        has_all_done_min_one_success=False,
        params_must_be_json=False,
        bad_sensor_argument_is_value_error=False,
        retry_restarts_reschedule_clock=False,
        reschedule_clock_starts_after_first_poke=False,
        any_task_keeps_reschedule_date=False,
        never_fail_covers_resume=False,
        time_delta_deferral_has_timeout=False,
        external_deferral_keeps_options=False,
        workflow_trigger_waits_with_failed_states=False,
        checks_external_existence=True,
        poll_interval_is_poke_interval=False,
        missing_external_group_is_error=False,
        external_sensor_pushes_run_ids=False,
        no_external_dates_match_every_run=False,
        existing_run_is_retried=True,
        triggering_ends_execution=False,
        reset_finds_run_by_date=True,
        has_deferral_timeout_error=False,
        execution_timeout_spans_deferral=True,
        defer_timeout_may_be_number=False,
        unserializable_argument_is_error=False,
        trigger_payload_is_json=False,
        has_trigger_on_kill=False,
        triggerer_survives_constructor_error=False,
        blocked_triggerer_stops_heartbeat=False,
        triggerer_renders_templates=False,
        start_trigger_function_is_error=False,
        stock_sensors_share_start_trigger_args=True,
        failed_event_is_retried=False,
        has_awaiting_input=False,
        try_number_rises_on_failure=False,
        execute_may_yield=True,
        exit_zero_is_success=True,
        nested_operator_is_runtime_error=False,
        execute_of_mixin_needs_kwargs=True,
        sigterm_raises=True,
        cleared_running_task_fails_its_try=True,
        terminated_task_is_retried=True,
        has_supervisor=False,
        hooks_run_beside_methods=False,
        hooks_have_current_context=False,
        post_execute_comes_before_xcom=False,
        map_index_is_rendered_before_xcom=False,
        skip_calls_success_callback=True,
        success_comes_before_callbacks=False,
        skipping_ends_execution=False,
        skipping_spares_some_states=False,
        tasks_use_database=True,
        context_has_execution_date=True,
        context_has_reschedule_count=False,
        dag_callback_gets_deciding_task=False,
        no_context_is_runtime_error=False,
        previous_dates_are_lazy=False,
        callback_context_always_has_exception=False,
        has_state_stores=False,
        xcom_pull_defaults_to_own_task=False,
        xcom_is_strict_json=False,
        database_sorts_json_keys=False,
        bad_multiple_outputs_is_type_error=False,
        variable_must_be_text=False,
        masks_short_secrets=True,
        has_newer_sensitive_names=False,
        mapped_task_takes_class_defaults=False,
        trigger_start_can_be_mapped=True,
        one_rules_keep_to_index_in_group=False,
        unexpanded_join_waits_in_group=False,
        branch_skips_only_its_own_index=True,
        skip_reaches_through_mapped_group=False,
        callbacks_need_unmapped_task=True,
        mapped_decorator_can_skip=True,
        external_sensor_counts_instances=True,
        assets_are_datasets=True,
        asset_queue_keeps_each_event=False,
        alias_schedule_follows_its_assets=True,
        inlets_need_worker=False,
        max_active_tasks_is_per_run=False,
        scheduler_sees_only_head_of_run=False,
        task_limits_count_deferred=False,
        teardown_waits_for_its_whole_scope=False,
        parallelism_may_be_zero=True,
        delta_schedules_always_have_intervals=True,
        catchup_by_default=True,
        first_depends_on_past_is_ignored=True,
        schedule_needs_start_date=True,
        schedules_have_intervals=True,
        old_schedule_arithmetic=True,
        runs_are_known_by_logical_date=True,
    ),
)
DEFAULT_RELEASE = RELEASES[0]


def release_named(name: str) -> Release:
    """The row with that name.

    :raises DeferlabError: if there is none.
    """
    for release in RELEASES:
        if str(name) == release.name:
            return release
    *others, last = (f'"{release.name}"' for release in RELEASES)
    raise DeferlabError(
        Message(
            "airflow must be {others} or {last}, not {name!r}.",
            others=", ".join(others),
            last=last,
            name=name,
        )
    )
