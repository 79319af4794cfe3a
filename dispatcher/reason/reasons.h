#pragma once

#include "dispatcher/reason/reason.h"

// Every reason that the dispatcher gives for a job, with its wording. No decision depends on these words.
namespace rayferry::dispatcher::reason {

// The job can never run as it is. Most of these reject it, or make it wait if it has no Workload. The last
// two only warn.
inline constexpr Code<> kNoJob{"the Workload belongs to no job, so there is nothing to dispatch"};
inline constexpr Code<Untrusted, Untrusted> kUnknownKind{
    "the kind {} of {} is not supported, or is switched off"};
inline constexpr Code<Text, Text, Quoted> kNotManaged{"expected {} to be \"{}\", not {}"};
inline constexpr Code<Text, Text> kKubernetesTooOld{
    "the manager's {0} has no field {1}; a {0} needs a manager with Kubernetes 1.32 or later"};
inline constexpr Code<Text, Text, Text> kManagedByDropped{
    "expected {} to be \"{}\", not \"\"; if it was set, it has been dropped, and a {} needs a manager with "
    "Kubernetes 1.32 or later"};
inline constexpr Code<Text, Text> kOperatorTooOld{
    "the manager's {} has no field {}, so its own operator would run the job a second time; upgrade it, or "
    "remove the operator and pass --manager-has-no-operator"};
inline constexpr Code<Text, Text> kNeverElastic{"Kueue cannot resize a {}; remove the annotation {}",
                                                "BadAnnotation"};
inline constexpr Code<Text> kNoSlices{
    "an elastic job needs Kueue's feature gate ElasticJobsViaWorkloadSlices, which is off on {}",
    "BadAnnotation"};
inline constexpr Code<Text> kSizeUnseen{
    "rayferry can follow the size of an elastic {} only if RayCluster is among its --kinds", "BadAnnotation"};
inline constexpr Code<int, Text> kTooManyFailures{"{} attempts in a row have failed, the last because {}",
                                                  "BadAnnotation"};
inline constexpr Code<int, Text> kTooManyFaults{"the job could not start in {} attempts, the last because {}",
                                                "BadAnnotation"};
inline constexpr Code<int> kTooDeep{"the job is nested deeper than {} levels", "BadAnnotation"};
inline constexpr Code<std::int64_t> kAnnotationsFull{
    "the job's annotations leave rayferry too little of their 256 KiB; shorten them by {} bytes",
    "BadAnnotation"};
inline constexpr Code<Untrusted> kCodeMissing{
    "the ConfigMap {} with a part of its code is missing, because its upload broke off or somebody has "
    "deleted "
    "it; delete the job, and submit it again",
    "NoCode"};
inline constexpr Code<Duration, Text> kWaitedTooLong{"no worker took the job within the limit of {}: {}"};
inline constexpr Code<Untrusted> kInvalid{"the job is invalid: {}"};
inline constexpr Code<Text, Untrusted> kInvalidOnWorker{"the job is invalid, says its operator on {}: {}"};
inline constexpr Code<Text, Duration> kNoStatus{
    "{} has given the job no status in {}: the job is invalid, or no operator runs there"};
inline constexpr Code<Text, Text> kNoQueueLabel{
    "nobody will run this job: {} hands it to a dispatcher, but it has no label {}"};
inline constexpr Code<Text, Quoted> kNoCheck{
    "nobody will run this job: {} hands it to a dispatcher, but its queue {} has no AdmissionCheck that "
    "dispatches jobs"};

// The job waits until somebody corrects its queue or its annotations.
inline constexpr Code<> kBadParameters{"the AdmissionCheck's parameters must name a MultiKueueConfig",
                                       "BadQueue"};
inline constexpr Code<Quoted> kNoConfig{"the MultiKueueConfig {} is not found", "BadQueue"};
inline constexpr Code<Text, Quoted, Text> kBadConfig{
    "the annotation {} of the MultiKueueConfig {} is wrong: {}", "BadQueue"};
inline constexpr Code<Quoted> kSeveralChecks{
    "the ClusterQueue {} is unusable: it has more than one AdmissionCheck that dispatches jobs", "BadQueue"};
inline constexpr Code<Quoted> kCheckOnSomeFlavors{
    "the ClusterQueue {} is unusable: the AdmissionCheck that dispatches jobs must apply to all its flavors",
    "BadQueue"};
inline constexpr Code<Text> kTopologyOnManager{
    "the queue is unusable: Kueue assigns topology on the manager unless the check's controller is {}",
    "BadQueue"};
inline constexpr Code<Text> kKindUnreadable{"rayferry cannot read jobs of this kind on the manager: {}",
                                            "BadQueue"};
inline constexpr Code<Untrusted, Text> kBadAnnotation{"the annotation {} is wrong: {}", "BadAnnotation"};
inline constexpr Code<Text, Quoted> kUnknownWorker{
    "the annotation {} names {}, which is no worker of this queue", "BadAnnotation"};
inline constexpr Code<Text> kPaused{"it is stopped until {} is false"};

// The job gives up its quota on the manager, and waits for the fleet or for its annotations to change.
inline constexpr Code<Text> kStuck{"no worker of its queue could take it, even when idle: {}", "Stuck"};
inline constexpr Code<Text, Untrusted, Text> kLargestSize{"it asks for {} {}, and at most {} would fit"};

// The job waits for the folder that it was submitted with.
inline constexpr Code<> kCodeOnItsWay{"its code is being uploaded", "NoCode"};
inline constexpr Code<> kCodeUnreadable{
    "rayferry cannot read its code on the manager; an admin must set rbac.copyConfigMaps in the chart",
    "NoCode"};

// The job waits because it may still run somewhere.
inline constexpr Code<Text> kOldCopy{"an earlier copy is still being removed from {}", "OldCopy"};
inline constexpr Code<Text> kMayRunOnUnreachable{
    "the job may be running on {}, which is unreachable; it waits until that worker returns or an admin runs "
    "'rayferry abandon'",
    "OldCopy"};
inline constexpr Code<Text> kMayRunOnMissing{
    "the job may be running on {}, which has no MultiKueueCluster; it waits until an admin adds that, or "
    "takes the name off the MultiKueueConfig",
    "OldCopy"};
inline constexpr Code<Untrusted> kOtherDispatcher{
    "another dispatcher runs the job on {}; give the queue its check back, or adopt the job with "
    "--replace-multikueue",
    "OldCopy"};
inline constexpr Code<Text, Text> kRestoredAndUnreachable{
    "the job has the record of a run on {0}, which is unreachable; it waits until {0} returns or an admin "
    "runs 'rayferry abandon {0}'; if it is a new job, remove its annotation {1}",
    "OldCopy"};
inline constexpr Code<Text> kRestoredWithoutQuota{
    "it is already running on {}; the manager will show its status once it has quota there"};

// The job waits for a worker. The first three carry a summary with one of the reasons below for each worker.
inline constexpr Code<Text> kNoRoom{"{}", "NoRoom"};
inline constexpr Code<Text> kNoCluster{"{}", "NoCluster"};
inline constexpr Code<Text> kNoHost{"{}", "NoHost"};
inline constexpr Code<> kNoWorkers{"the queue has no workers"};
inline constexpr Code<Text, Quoted, List, Text> kSeveralHosts{
    "more than one worker has a {} {}: {}; name one in the annotation {}", "NoHost"};
inline constexpr Code<Text, Quoted> kLookingForHost{"rayferry is looking for the {} {}", "Connecting"};
inline constexpr Code<Text> kConnecting{"rayferry is connecting to {}", "Connecting"};
inline constexpr Code<List> kOffered{"offered to {}", "Offered"};
inline constexpr Code<Text> kAboutToStart{"about to start on {}", "Offered"};

// The job may not go to one worker. In these, "it" is that worker.
inline constexpr Code<> kNoEntry{"it has no MultiKueueCluster"};
inline constexpr Code<> kNotListed{"it is no worker of this queue"};
inline constexpr Code<Text> kExcluded{"left out by the job's annotation {}"};
inline constexpr Code<Text, Text, Quoted> kBadClusterAnnotation{"its annotation {} must be {}, not {}"};
inline constexpr Code<> kOutOfService{"out of service"};
inline constexpr Code<> kCordoned{"cordoned"};
inline constexpr Code<Text> kSameCluster{"it is the same cluster as {}"};
inline constexpr Code<Text> kNotConnected{"not connected ({})"};
inline constexpr Code<> kManagerQueuesUnreadable{"the manager's queues cannot be read"};
inline constexpr Code<Quoted> kManagerQueueLoops{
    "its manager-queue {} leads back to a check that dispatches jobs"};
inline constexpr Code<Quoted, Quoted> kManagerQueueSharesCohort{
    "its manager-queue {} shares the cohort {} with the job's queue, which would count the job twice"};
inline constexpr Code<Text> kKindNotServed{"it does not serve the kind {}"};
inline constexpr Code<Text> kUnreadable{"rayferry cannot read its {}"};
inline constexpr Code<Text> kMayNotCopy{"rayferry may not copy a {} there"};
inline constexpr Code<> kNoOperator{"the manager has no operator"};
inline constexpr Code<> kCannotBeRenamed{
    "a copy on the manager gets another name, and the host names of this job's pods depend on its name"};
inline constexpr Code<> kDefaultQueue{
    "its Kueue would put the job in its LocalQueue \"default\", and suspend it for good"};
inline constexpr Code<Text, Untrusted> kFieldsPruned{"its {} is too old for the field {}"};
inline constexpr Code<Text, Text> kOwnObject{"it has a {} {} of its own, with other data"};
inline constexpr Code<Text, Text> kOtherManagersObject{"it has a {} {} from another manager"};
inline constexpr Code<Text, Text> kObjectNotTaken{"it did not take the {} {}"};
inline constexpr Code<Untrusted> kBackingOff{"passed over for now, since {}"};
inline constexpr Code<Text, Quoted> kHostAbsent{"it has no {} {}"};
inline constexpr Code<Untrusted> kNoLocalQueue{"it has no LocalQueue {}"};
inline constexpr Code<> kNoClusterQueue{"the ClusterQueue of its LocalQueue is missing"};
inline constexpr Code<> kQueueStopped{"its queue is stopped"};
inline constexpr Code<Untrusted> kQueueInactive{"its ClusterQueue is inactive: {}"};
inline constexpr Code<Text> kTooSmall{"even when idle it has too little quota for {}"};
inline constexpr Code<Text> kNoSuitableFlavor{
    "even when idle it has too little quota for {} on nodes that suit the job"};

// The job may go to one worker, but does not run there yet.
inline constexpr Code<Untrusted> kFull{"not enough free quota for {}"};
inline constexpr Code<Untrusted> kInadmissible{"{}"};
inline constexpr Code<> kRemovingOldCopy{"an earlier copy is being removed there"};
inline constexpr Code<> kWorkloadNameTaken{
    "it already has a Workload of this name, which this manager did not create"};
inline constexpr Code<Untrusted> kOfferRefused{"it refused the offer: {}"};
inline constexpr Code<Untrusted> kOfferEvicted{"it evicted the offer: {}"};
inline constexpr Code<> kOfferLost{"the offer did not get through"};
inline constexpr Code<> kOfferUnanswered{"it has not answered the offer"};
inline constexpr Code<> kAwaitsOwnChecks{"it has reserved quota, and waits for its own admission checks"};
inline constexpr Code<> kPreempting{"it is preempting other jobs to make room"};
inline constexpr Code<> kCouldPreempt{"it could preempt other jobs, but only one worker does that at a time"};
inline constexpr Code<> kNotNominated{"the external dispatcher has not nominated it"};
inline constexpr Code<> kNotItsTurn{"its turn has not come"};

// The job has an attempt, which goes on or is held up.
inline constexpr Code<Text> kAdmitted{"The workload was admitted on \"{}\""};
inline constexpr Code<Text> kRunsOnHost{"The job runs on \"{}\""};
inline constexpr Code<Text, Quoted, Text> kHostUnreadable{"rayferry is looking for the {} {}: {}"};
inline constexpr Code<Untrusted, Text, Untrusted> kUnschedulable{"the pod {} cannot be scheduled on {}: {}"};
inline constexpr Code<Untrusted, Text, Untrusted> kPodFails{"the pod {} cannot run on {}: {}"};
inline constexpr Code<Text, Untrusted> kPodsRefused{"its pods cannot be created on {}: {}"};
inline constexpr Code<Text, Text> kCannotGrow{"its new pods wait for room on {}: {}"};
inline constexpr Code<Text, Text> kCopyUnreadable{"the copy on {} cannot be read: {}"};
inline constexpr Code<Text, WallTime, Text, Duration> kUnreachableUntilTimeout{
    "{} has been unreachable since {}{}; the job starts again elsewhere if that lasts for {}"};
inline constexpr Code<Text, WallTime, Text> kUnreachable{
    "{0} has been unreachable since {1}{2}; the job may still run there, so it waits until {0} returns or an "
    "admin runs 'rayferry abandon {0}'"};
inline constexpr Code<Text, WallTime, Text, Text> kUnreachableAndAskedToWait{
    "{0} has been unreachable since {1}{2}; the job may still run there, so it waits, as {3} asks, until {0} "
    "returns or an admin runs 'rayferry abandon {0}'"};

// An attempt is terminated.
inline constexpr Code<Text> kTerminated{"The attempt has ended: {}"};
inline constexpr Code<Text> kFieldChanged{"{} was changed"};
inline constexpr Code<Text> kFieldSet{"{} was set"};
inline constexpr Code<> kPodsEdited{"the resources of its pods were edited"};
inline constexpr Code<> kRecordLacksWorkload{"its record names no Workload"};
inline constexpr Code<> kWorkerNotInQueue{"its worker is no longer one of its queue's workers"};
inline constexpr Code<> kWorkloadDeleted{"its Workload was deleted"};
inline constexpr Code<Untrusted> kWorkloadFinished{"its Workload has finished: {}"};
inline constexpr Code<> kExpired{"it has reached its time limit"};
inline constexpr Code<Text, Untrusted> kEvicted{"it was evicted on {}: {}"};
inline constexpr Code<Text, Untrusted> kPodsTimedOut{"its pods on {} were not ready in time: {}"};
inline constexpr Code<Text> kQuotaLost{"it has lost its quota on {}"};
inline constexpr Code<> kRequeued{"it was evicted on the manager, and has been queued again"};
inline constexpr Code<Text> kAbandoned{"an admin has abandoned {}"};
inline constexpr Code<Text, Duration> kWorkerLost{"{} has been lost for {}"};
inline constexpr Code<Text> kWorkloadCopyDeleted{"the Workload copy was deleted on {}"};
inline constexpr Code<Text> kCopyDeleted{"the job copy was deleted on {}"};
inline constexpr Code<Text, Untrusted, Untrusted> kFinishedByWorker{
    "the Kueue of {} has ended the job as {}: {}"};
inline constexpr Code<Text> kJobNameTaken{
    "{} already has a job of this name, which this manager did not create"};
inline constexpr Code<Text, Untrusted> kCopyRefused{"{} refused the job copy: {}"};
inline constexpr Code<Text, Text> kHostGone{"its {} has gone from {}"};
inline constexpr Code<> kNoCopy{"no worker has a copy of the job"};
inline constexpr Code<> kRejected{"it was rejected"};
inline constexpr Code<> kNotRecorded{"the job's annotations are too full to record why"};

// A terminated attempt is not over yet.
inline constexpr Code<Text> kStopping{"the earlier copy is being stopped on {}"};
inline constexpr Code<Text> kOldCopyUnreadable{"the earlier copy on {} cannot be read"};
inline constexpr Code<Text> kOldCopyMayRun{"the earlier copy may still run on {}"};
inline constexpr Code<Untrusted, Text> kPodLingers{"the pod {} has yet to end on {}"};
inline constexpr Code<Text> kPodsUnreadable{
    "the pods on {} cannot be listed, so rayferry cannot tell whether the job's pods have ended"};
inline constexpr Code<Untrusted, Text> kFinalizerLingers{"the finalizer {} holds the copy on {}"};
inline constexpr Code<Text, WallTime> kCreateInDoubt{
    "a request to create the job on {} may still take effect, so no new attempt starts before {}"};

}  // namespace rayferry::dispatcher::reason
