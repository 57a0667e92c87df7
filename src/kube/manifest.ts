// The kinds that nodetailor writes, each with the type that the Kubernetes API gives it.
import type * as admission from 'kubernetes-types/admissionregistration/v1.js';
import type { CustomResourceDefinition } from 'kubernetes-types/apiextensions/v1.js';
import type * as apps from 'kubernetes-types/apps/v1.js';
import type { Lease } from 'kubernetes-types/coordination/v1.js';
import type * as core from 'kubernetes-types/core/v1.js';
import type { PodDisruptionBudget } from 'kubernetes-types/policy/v1.js';
import type * as rbac from 'kubernetes-types/rbac/v1.js';
import type { PriorityClass } from 'kubernetes-types/scheduling/v1.js';

/** kubernetes-types is older than the mutating policies. */
interface MutatingPolicyObject<Spec> {
  apiVersion: `admissionregistration.k8s.io/${'v1' | 'v1beta1'}`;
  spec: Spec;
}

type MutatingPolicySpec = Omit<admission.ValidatingAdmissionPolicySpec, 'validations' | 'auditAnnotations'> & {
  mutations: { patchType: 'JSONPatch'; jsonPatch: { expression: string } }[];
  reinvocationPolicy: 'Never' | 'IfNeeded';
};

interface Kinds {
  ClusterRole: rbac.ClusterRole;
  ClusterRoleBinding: rbac.ClusterRoleBinding;
  ConfigMap: core.ConfigMap;
  CustomResourceDefinition: CustomResourceDefinition;
  DaemonSet: apps.DaemonSet;
  Deployment: apps.Deployment;
  Lease: Lease;
  MutatingAdmissionPolicy: MutatingPolicyObject<MutatingPolicySpec>;
  MutatingAdmissionPolicyBinding: MutatingPolicyObject<{ policyName: string }>;
  MutatingWebhookConfiguration: admission.MutatingWebhookConfiguration;
  Namespace: core.Namespace;
  PodDisruptionBudget: PodDisruptionBudget;
  PriorityClass: PriorityClass;
  ResourceQuota: core.ResourceQuota;
  Role: rbac.Role;
  RoleBinding: rbac.RoleBinding;
  Secret: core.Secret;
  Service: core.Service;
  ServiceAccount: core.ServiceAccount;
  ValidatingAdmissionPolicy: admission.ValidatingAdmissionPolicy;
  ValidatingAdmissionPolicyBinding: admission.ValidatingAdmissionPolicyBinding;
}

/** kubernetes-types leaves out these two fields. */
export type AdmissionRule = admission.RuleWithOperations & { resources: string[]; scope?: string };

export type Kind = keyof Kinds;
export type ApiVersionOf<K extends Kind> = NonNullable<Kinds[K]['apiVersion']>;
/** An object's fields, apart from those that every kind has. */
export type BodyOf<K extends Kind> = Omit<Kinds[K], 'apiVersion' | 'kind' | 'metadata' | 'status'>;
