# Runs the tasks, and requeues the job if they stop for its time limit or for pre-emption.
# Takes `workdir`, `python`, `save_seconds`, `arguments`, `checkpoints` and `failure` from above.

# One task of an array has the whole array's id, which would requeue them all.
job=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
job=${job:-$SLURM_JOB_ID}

say() { echo "$(date '+%F %T') job $job: $*"; }
give_up() { say "$*"; [[ -z $failure ]] || echo "$*; see its log" >"$failure"; }
saved() { find "$checkpoints" -name '.*' -prune -o -type f -exec wc -c {} + 2>/dev/null | cksum; }

cd "$workdir" || exit
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$SLURM_CPUS_PER_TASK}

# SLURM starts this job while a cancelled one of the same run may still be saving.
for _ in {1..30}; do
    [[ $(squeue --noheader --name="$SLURM_JOB_NAME" --states=COMPLETING) ]] || break
    sleep 2
done

restarts=${SLURM_RESTART_COUNT:-0}
saved_before=$(saved)
say "allocation $((restarts + 1)), on $SLURM_JOB_NODELIST"

deadline=
trap 'deadline=$((SECONDS + save_seconds)); kill -USR1 $!' USR1
# SLURM ends the tasks at once if this script ends, so outlive SIGTERM while they save.
trap : TERM

srun --kill-on-bad-exit=1 --export=ALL --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "$python" -m radi "${arguments[@]}" &
status=
while [[ -z $status ]]; do
    if ! kill -0 $! 2>/dev/null; then
        wait $!
        status=$?
    elif [[ $deadline ]] && ((SECONDS > deadline)); then
        say "the tasks did not stop in time; raise slurm.warning_seconds"
        status=1
    else
        sleep 0.5
    fi
done
((status)) || { say "finished"; exit 0; }

# Ask first: `scontrol requeue` would also revive a cancelled job.
read -r state preempted <<<"$(squeue --noheader --jobs="$job" --Format=State,PreemptTime)"
if [[ $state && $state != RUNNING && $state != SIGNALING ]]; then
    say "stopped by SLURM or by scancel"
elif [[ -z $deadline && $preempted != *[0-9]* ]]; then
    give_up "failed with status $status"
# Indexing and retrieval may fill the first allocations.
elif [[ $preempted != *[0-9]* && $(saved) == "$saved_before" ]] && ((restarts >= 2)); then
    give_up "not requeued, as this allocation saved no checkpoint or other work; raise slurm.minutes"
else
    say "requeueing"
    scontrol requeue "$job" || say "cannot requeue; submit the same command to resume"
fi
exit "$status"
